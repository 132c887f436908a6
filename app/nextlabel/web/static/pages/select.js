import { get, post } from "../api.js";
import { button, card, choice, figure, fill, form, h, hint, link, number, table } from "../dom.js";
import { itemMap } from "../plots.js";

const SCENARIOS = { pool: "The whole pool", pool_stream: "Drives so far", stream_batch: "The next drive", stream: "The next drive, frame by frame" };
const ITEMS_LISTED = 200;

export async function selecting({ path, project, to }) {
  const ofTiles = project.kind === "point_cloud", noun = ofTiles ? "tiles" : "frames";
  const [all, { model_version: version }, map] = await Promise.all([get("/strategies"), get(path), get(`${path}/embedding-map`)]);
  const strategies = all.filter((each) => (ofTiles || project.rectangles ? each.for_tiles : each.name !== "box_disagreement") && (version || !each.needs.length));
  const [batches, detail] = [h("div", hint("Tick strategies above, and compare them. Nothing is spent until a round opens.")), h("div", hint("Choose Why beside a batch."))];

  function explain(selection) {
    const { summary } = all.find((each) => each.name === selection.strategy), why = h("p", { role: "status" });
    const ranked = selection.items.slice(0, ITEMS_LISTED).map((item, index) => ({ ...item, rank: index + 1 }));
    const describe = (item) => async () => {
      const place = await get(`/${noun}/${item.id}`), { points } = await get(`/sources/${place.source_id}/map`);
      const uncertainty = points.find((point) => point.id === item.id)?.uncertainty;
      const where = ofTiles ? `the tile at x ${Math.round(place.origin[0])}, y ${Math.round(place.origin[1])}` : `frame ${place.frame}, at ${figure(place.time, 1)} s`;
      const lower = !uncertainty ? "" : ` The model is less sure of it than of ${figure((100 * points.filter((point) => point.uncertainty < uncertainty).length) / points.length)}% of that source.`;
      fill(why, `Pick ${item.rank} is ${where}, in ${place.source_name}. By this strategy's measure it scored ${figure(item.score, 3)}.`, lower);
    };
    const columns = {
      Pick: (item) => item.rank, Score: (item) => (item.held_out ? "held out" : figure(item.score, 3)),
      ...(ofTiles && { "Expected new boxes": (item) => figure(item.expected_boxes, 1) }),
      "": (item) => button("Details", describe(item)),
    };
    fill(detail, h("p", h("b", selection.strategy), ` picks: ${summary.replaceAll("`", "")}`), hint("Estimate: ", selection.cost_estimate.basis),
      map.points.length > 0 && itemMap("The batch on the embedding map", map.points, [], { picked: new Set(selection.items.map((item) => item.id)) }),
      why, table(columns, ranked, "The batch is empty."));
  }

  const open = (selection) => async () => {
    await post(`${path}/rounds`, { selection_id: selection.id });
    location.hash = to("overview");
  };

  async function compare(values) {
    const names = values.getAll("strategy"), unit = values.get("unit"), amount = Number(values.get("amount"));
    if (!names.length) throw new Error("Tick at least one strategy.");
    const request = { [unit]: unit === "fraction" ? amount / 100 : amount, scenario: values.get("scenario") ?? "pool" };
    fill(batches, hint("Selecting…"));
    const outcomes = await Promise.all(names.map((strategy) => post(`${path}/selections`, { ...request, strategy }).catch((error) => ({ error }))));
    const made = outcomes.filter((each) => !each.error), first = new Set(made[0]?.items.map((item) => item.id));
    const columns = {
      Strategy: (each) => each.strategy,
      Items: (each) => figure(each.items.length),
      ...((ofTiles || project.rectangles) && { Boxes: (each) => figure(each.cost_estimate.boxes) }),
      Cost: ({ cost_estimate: { cost, low, high } }) => [figure(cost, 2), high > low && h("span.quiet", ` (${figure(low, 2)} to ${figure(high, 2)})`)],
      "Shared with first": (each) => (each === made[0] ? "" : figure(each.items.filter((item) => first.has(item.id)).length)),
      "": (each) => [button("Why", () => explain(each)), " ", each.items.length > 0 && button("Open round", open(each), ".primary")],
    };
    fill(batches, table(columns, made, ""), [...new Set(made.flatMap((each) => each.notes))].map((note) => hint(note)),
      outcomes.map((each) => each.error && h("p.bad", each.error.message)),
      made.length > 0 && !first.size && hint("For more to pick from, ", link(to("data"), "upload data"), "."));
    if (made.length) explain(made[0]);
  }

  const ticked = ["auto", "random", "entropy", "entropy_core_set", "tegls"];
  const ticks = strategies.map(({ name, summary }) =>
    h("label.tick", { title: summary }, h("input", { type: "checkbox", name: "strategy", value: name, checked: ticked.includes(name) }), name));
  return [
    card(12, "Compare strategies",
      form("Compare", compare, h("div.row.whole", ticks), number("Amount", "amount", 100, { required: true }),
        choice("Of", "unit", { size: noun, budget: "money", fraction: "per cent" }), !ofTiles && choice("From", "scenario", SCENARIOS)),
      !version && hint("The other strategies need a model, which the first round trains.")),
    card(7, "Batches and prices", batches),
    card(5, "Why these", detail),
  ];
}
