// Two random samples, and what the rulings on them say of the whole result.
const SAMPLES = Object.keys(facts.samples);
const Z = 1.96; // for 95%

// A doubtful pair that was ruled in its own tab would tilt the estimate. So it counts only once the check has passed it.
function countedPairs(sample) {
  const pairs = facts.samples[sample];
  const last = pairs.findLastIndex((pair) => relationOf(pair) && changes.get(keyOf(pair))?.sample === sample);
  return pairs.slice(0, last + 1).filter(relationOf);
}

// As `Estimate.interval` in spot_check.py.
function interval(share, ruled, population) {
  if (ruled >= population) return [share, share];
  const pull = Z ** 2 / ((ruled * (population - 1)) / (population - ruled));
  const centre = (share + pull / 2) / (1 + pull);
  const half = Math.sqrt(pull * share * (1 - share) + pull ** 2 / 4) / (1 + pull);
  return [Math.max(centre - half, 0), Math.min(centre + half, 1)];
}

function estimateInWords(sample) {
  const counted = countedPairs(sample);
  if (!counted.length) return say(facts.samples[sample].length ? "no_estimate" : "nothing");
  const [ruled, population] = [counted.length, counted[0].sample_of];
  const share = counted.filter((pair) => relationOf(pair) === "same").length / ruled;
  const shown = (value) => (sample === "merges" ? `${(100 * value).toFixed(1)}%` : Math.round(value * population));
  const [about, low, high] = [share, ...interval(share, ruled, population)].map(shown);
  return say(`estimate_${sample}`, { about, low, high, ruled, population });
}

function refreshEstimates() {
  const sample = SAMPLES.find((own) => !$(`#${own}`).hidden);
  $("#estimate").hidden = !sample;
  if (sample) $("#estimate").textContent = estimateInWords(sample);
}

// The score and the evidence are not shown, since they would sway the ruling.
function drawSamples() {
  const describe = ({ metres }) => (typeof metres === "number" ? [quiet(say("metres", { metres }))] : []);
  for (const sample of SAMPLES) {
    const pairs = facts.samples[sample];
    $(`#${sample}`).append(paragraph(say(`${sample}_about`, { shown: pairs.length, count: pairs[0]?.sample_of ?? 0 })));
    new Review($(`#${sample}`), pairs, describe);
  }
}
