import { download, get, post } from "../api.js";
import { button, card, every, figure, h, hint, link, percent, table } from "../dom.js";
import { classBalance, itemMap, scoreAgainstCost } from "../plots.js";

const headline = (title, value, ...detail) => card(3, null, h("span.quiet", title), h("span.figure", value), h("span.quiet", detail));
const duration = (hours) => (hours < 1.5 ? `${Math.ceil(60 * hours) || 1} min` : `${figure(hours, 1)} h`);
const signed = (value) => `${value < 0 ? "−" : "+"}${figure(Math.abs(value), 3)}`;

function nextStep({ to }, cost, progress) {
  const { pending, leased, rejected, in_review: inReview } = progress.tasks, open = pending + leased + rejected;
  const [before, last] = progress.models.slice(-2);
  if (!Object.values(progress.items).some(Boolean)) return ["Add data", link(to("data"), "Upload the first files")];
  if (cost.budget !== null && cost.spent.cost >= cost.budget) return ["Budget spent", link(to("team"), "Raise it"), " to go on"];
  if (open) return [`${figure(open)} to label`, link(to("label"), "Label"), progress.tasks_per_hour ? `: about ${duration(progress.hours_to_finish)} at ${figure(progress.tasks_per_hour)} an hour` : ""];
  if (inReview) return [`${figure(inReview)} to review`, link(to("review"), "Review")];
  if (progress.retraining) return ["Retraining", link(to("data"), "Watch the job")];
  if (progress.stopped) return ["Stopped", progress.stop_reason];
  if (!progress.items.unlabelled) return ["All labelled", "Export the labels, or ", link(to("data"), "add data")];
  const { advice } = progress;
  if (advice?.stop) return ["Consider stopping", `One more round should add ${signed(advice.gain)} for ${figure(advice.cost, 2)}. `, link(to("select"), "Select a round")];
  const bought = advice ? `It should add ${signed(advice.gain)}. ` : last?.gain != null && before.gain != null ? `The last bought ${signed(last.gain - before.gain)}. ` : "";
  const price = cost.forecast.next_round === null ? "First round" : `About ${figure(cost.forecast.next_round, 2)}`;
  return [price, bought, link(to("select"), "Select a round")];
}

export async function overview(view) {
  const { path, project, signal, refresh } = view;
  const reports = ["cost", "progress", "classes"].map((name) => get(`${path}/reports/${name}`));
  const [cost, progress, { classes, ...balance }, map, { exports }] = await Promise.all([...reports, get(`${path}/embedding-map`), get(`${path}/formats`)]);
  every(3, signal, async () => JSON.stringify(await get(`${path}/reports/progress`)) === JSON.stringify(progress) || document.activeElement !== document.body || refresh());

  const ofTiles = project.kind === "point_cloud", pool = Object.values(progress.items).reduce((sum, count) => sum + count);
  const close = (round) => async () => {
    if (confirm("Close this round now? Unanswered items return to the pool.")) await post(`/rounds/${round.round_id}/close`), refresh();
  };
  const rounds = {
    Round: (round) => round.number,
    Strategy: (round) => round.strategy,
    Items: (round) => `${figure(round.actual.items)} of ${figure(round.estimate.items)}`,
    ...(ofTiles && { Boxes: (round) => figure(round.actual.boxes) }),
    Estimate: (round) => figure(round.estimate.cost, 2),
    Cost: (round) => figure(round.actual.cost, 2),
    Score: (round) => figure(progress.models.find((model) => model.round_id === round.round_id)?.score, 3),
    Status: (round) => (round.status === "open" ? button("Close now", close(round)) : round.status),
  };
  const files = { "Client report": "/reports/summary" };
  const format = h("select", { ariaLabel: "Format", className: "narrow" }, exports.map((name) => h("option", name)));
  for (const name of ["cost", "progress", "classes", "annotators"]) files[`${name}.csv`] = `/reports/${name}?format=csv`;
  const heldOut = !progress.models.some((model) => model.validation) && progress.models.at(-1)?.held_out;
  const fitted = cost.fitted_rates, isScored = progress.models.some((model) => model.validation || model.test || model.held_out);
  return [
    headline("Spent", figure(cost.spent.cost, 2), cost.currency, cost.budget === null ? "" : `, with ${figure(cost.available, 2)} of the budget free`),
    headline("Labelled", figure(progress.items.labelled), `of ${figure(pool)} ${ofTiles ? `tiles, with ${figure(progress.objects)} objects` : "frames"}`),
    headline(`${heldOut ? "Held-out" : "Validation"} ${ofTiles ? "AP50" : "accuracy"}`, figure(progress.score, 3),
      progress.gain === null ? "No score yet" : heldOut ? `90% interval ${figure(heldOut.low, 2)} to ${figure(heldOut.high, 2)}` : `${signed(progress.gain)} since the first model`),
    headline("Next", ...nextStep(view, cost, progress)),
    card(4, "Score against cost", isScored ? scoreAgainstCost(progress.models, cost.currency) : hint("To score each model, upload validation data and import its labels under Data.")),
    card(4, "Class balance", balance.kl_to_uniform === null ? hint("This fills in as the pool is labelled.")
      : [classBalance(classes), hint(`KL divergence: ${figure(balance.kl_to_uniform, 3)} to uniform, ${figure(balance.kl_to_pool, 3)} to the pool.`)]),
    card(4, "The pool as the model sees it", map.points.length ? itemMap("Embedding map", map.points, []) : hint("This appears with the first model, after the first round.")),
    card(8, "Rounds", table(rounds, cost.rounds, "None yet. Open one under Select.")),
    card(4, "Rates and files",
      h("p", `Configured: ${cost.per_item} an item`, ofTiles && ` and ${cost.per_box} a box`, "."),
      fitted ? h("p", `Fitted to time: ${figure(fitted.per_item, 3)} an item (${figure(fitted.seconds_per_item, 1)} s)`, ofTiles && ` and ${figure(fitted.per_box, 3)} a box (${figure(fitted.seconds_per_box, 1)} s)`, ".")
        : hint("Rates are fitted to the team's time after five timed answers."),
      progress.agreement !== null && h("p", `Agreement: ${percent(progress.agreement)} on ${figure(progress.double_labelled)} items.`),
      h("div.row", format, button("Labels", () => download(`${path}/export?format=${format.value}`))),
      h("div.row", Object.entries(files).map(([name, file]) => button(name, () => download(path + file))))),
  ];
}
