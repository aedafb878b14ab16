"""Running plans in this process, one partition after another. A shuffled table is held in memory whole."""

from collections import defaultdict
from collections.abc import Iterator

from address_align.engine.steps import Parcel, Plan, tools_of
from address_align.store.checkpoints import Receipt


class LocalEngine:
    name = "local"

    def run(self, plan: Plan) -> Iterator[tuple[int, Receipt]]:
        parcels: dict[int, list[Parcel]] = defaultdict(list)
        for sender in plan.senders:
            for parcel in sender.parcels():
                parcels[parcel.task].append(parcel)
        tools = tools_of(plan.tool)
        for number, task in enumerate(plan.tasks):
            yield number, task.run(parcels.pop(number, []), tools)
