// Plots, by Chart.js.
import { figure, h, words } from "./dom.js";

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const axis = (text, more = {}) => ({ type: "linear", title: { display: Boolean(text), text }, ...more });

function plot(description, type, data, options) {
  Object.assign(Chart.defaults, { color: colour("quiet"), borderColor: colour("line"), animation: false, maintainAspectRatio: false });
  Object.assign(Chart.defaults.plugins.legend.labels, { boxWidth: 10, boxHeight: 10 });
  // A plot is made before its page is shown, so only older ones that are off the page are gone for good.
  for (const chart of Object.values(Chart.instances)) if (!chart.canvas.isConnected && Date.now() - chart.madeAt > 30000) chart.destroy();
  const canvas = h("canvas", { role: "img", ariaLabel: description }), box = h("div.plot", canvas);
  new Chart(canvas, { type, data, options }).madeAt = Date.now();
  return box;
}

export function scoreAgainstCost(models, currency) {
  const datasets = [["validation", "accent"], ["held_out", "accent"], ["test", "warm"]].map(([split, name]) => ({
    label: split.replace("_", " "), showLine: true, clip: false, pointRadius: 4, borderColor: colour(name), backgroundColor: colour(name),
    data: models.filter((model) => model[split]?.mean != null).map((model) => ({ x: model.spent.cost, y: model[split].mean })),
  }));
  const scales = { x: axis(`${currency} spent`, { min: 0 }), y: axis("score", { min: 0, max: 1 }) };
  return plot("Score against cost", "scatter", { datasets: datasets.filter((each) => each.data.length) }, { scales });
}

export function classBalance(classes) {
  const inPool = classes.reduce((sum, each) => sum + each.estimated_in_pool, 0);
  const datasets = [{ label: "labelled", backgroundColor: colour("accent"), data: classes.map((each) => 100 * each.share) }];
  if (inPool) datasets.push({ label: "pool, estimated", backgroundColor: "#8b96a780", data: classes.map((each) => (100 * each.estimated_in_pool) / inPool) });
  const labels = classes.map((each) => `${each.name} (${figure(each.count)})`);
  return plot("Class balance", "bar", { labels, datasets }, { indexAxis: "y", scales: { x: axis("%") } });
}

// Colour is an item's state. Where `sized`, a point's size is the model's uncertainty.
export function itemMap(description, points, [xTitle, yTitle], { sized = false, picked = new Set() } = {}) {
  const most = Math.max(...points.map((point) => point.uncertainty), 1e-9), scale = Math.min(1, 9 / Math.sqrt(points.length));
  const groups = { picked: "#e5484d", in_round: colour("warm"), labelled: colour("accent"), unlabelled: "#8b96a780" };
  const datasets = Object.entries(groups).map(([state, backgroundColor]) => {
    const data = points.filter((point) => (picked.has(point.id) ? "picked" : point.state) === state)
      .map((point) => ({ ...point, y: point.y ?? point.uncertainty ?? 0 }));
    const pointRadius = data.map((point) => (sized ? 2 + scale * (2 + (9 * point.uncertainty) / most) : 2 + 2 * scale + (state !== "unlabelled")));
    return { label: words(state), data, backgroundColor, borderWidth: 0, pointRadius };
  });
  const label = ({ raw }) => `Item ${raw.id}, uncertainty ${figure(raw.uncertainty, 2)}`;
  const [x, y] = [xTitle, yTitle].map((title) => axis(title, { ticks: { display: Boolean(title), maxTicksLimit: 6 } }));
  return plot(description, "scatter", { datasets: datasets.filter((each) => each.data.length) },
    { scales: { x, y }, plugins: { tooltip: { callbacks: { label } } } });
}
