"""The table as a gazetteer."""

import pandas as pd
import pytest

from address_align import dedupe
from address_align.commands import run

BY_NAME, BY_NUMBER = "杭州市翠柏花园3栋501室", "杭州市文三路369号3栋501室"
TEACHERS = [f"杭州市西湖区翠苑街道文三路369号翠柏花园{building}栋102室" for building in range(1, 5)]


def table(*addresses, first_id=0):
    return pd.DataFrame({"id": range(first_id, first_id + len(addresses)), "address": addresses})


def entity_of(result, row):
    return result.entities.set_index("entity_id").loc[result.assignments.set_index("id").entity_id[row]]


def are_joined(result):
    return result.assignments.entity_id[:2].nunique() == 1


def test_a_name_meets_its_house_number_and_the_pair_says_why():
    result = dedupe(
        table(BY_NAME, BY_NUMBER, "杭州市文三路371号3栋501室", "杭州市文三路369号3栋502室", *TEACHERS), id_column="id"
    )
    assert result.records.entity_size.tolist() == [2, 2] + [1] * 6
    (pair,) = result.pairs[result.pairs.relation == "same"].itertuples()
    assert pair.decided_by == "learnt" and pair.evidence.startswith("learnt from other rows")
    assert "other rows show" in result.explain(0, 1).reason
    entity = entity_of(result, 0)
    assert entity.standard_address == "浙江省杭州市西湖区翠苑街道文三路369号翠柏花园3栋501室"
    assert (entity.inferred, entity.division_code) == ("county township", "330106")


@pytest.mark.parametrize(
    "others",
    [
        TEACHERS[:3],
        [*TEACHERS, *(address.replace("369", "500") for address in TEACHERS)],
        [*TEACHERS, *(address.replace("翠柏花园", "青松小区") for address in TEACHERS)],
        [f"{TEACHERS[0]} 1381234567{digit}" for digit in range(6)],
    ],
    ids=["few doors", "a name at two numbers", "two names at a number", "one door"],
)
def test_weak_evidence_ties_nothing(others):
    assert not are_joined(dedupe(table(BY_NAME, BY_NUMBER, *others), id_column="id"))


def test_a_setting_turns_it_off():
    result = dedupe(table(BY_NAME, BY_NUMBER, *TEACHERS), id_column="id", learn=False)
    assert not are_joined(result) and result.entities.inferred.isna().all()


@pytest.mark.parametrize(
    ("others", "county"),
    [
        (["保定市竞秀区朝阳路7号", "保定市竞秀区朝阳路90号", "保定市竞秀区朝阳路200号"], "竞秀区"),
        (["保定市竞秀区朝阳路7号", "保定市竞秀区朝阳路90号", "保定市莲池区朝阳路200号"], ""),
        (["保定市易县朝阳路7号", "保定市易县朝阳路90号", "保定市易县朝阳路200号"], ""),
        (["保定市莲池区朝阳路55号201室", "保定市莲池区朝阳路55号202室", "保定市竞秀区朝阳路7号"], "莲池区"),
    ],
)
def test_a_county_is_filled_where_the_others_agree(others, county):
    assert entity_of(dedupe(table("保定市朝阳路55号", *others), id_column="id"), 0).fillna("").county == county


def test_updates_and_lookups_use_what_was_learnt_and_forget_unlearns_it(tmp_path, monkeypatch):
    monkeypatch.setattr(run, "MOST_CHANGED_SHARE", 100)
    settings = {"output": tmp_path, "id_column": "id", "upsert": True}
    assert not are_joined(dedupe(table(BY_NAME, BY_NUMBER, "杭州市翠柏花园7栋301室"), **settings))
    result = dedupe(table(*TEACHERS, first_id=10), **settings)
    assert "match" in result.run["stages"] and are_joined(result) and entity_of(result, 2).county == "西湖区"
    asked = "杭州市文三路369号7栋301室"
    assert result.lookup(asked).entity_id[0] == entity_of(result, 2).name
    result = dedupe(table(asked, first_id=20), **settings)
    assert entity_of(result, 2)["size"] == 2

    result.forget(ids=[10, 11, 12])
    assert not are_joined(result) and "learnt" not in set(result.pairs.decided_by)
    assert result.entities.inferred.isna().all() and pd.isna(entity_of(result, 2).county)


def test_a_tie_holds_for_buildings_and_sites_too():
    records = dedupe(table("杭州市翠柏花园9栋501室", "杭州市文三路369号9栋602室", *TEACHERS), nested=True).records
    assert [records[name][:2].nunique() for name in ("entity_id", "building_id", "site_id")] == [2, 1, 1]
