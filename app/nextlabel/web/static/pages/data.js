import { get, post, upload } from "../api.js";
import { button, card, choice, every, field, figure, fill, form, guarded, h, hint, link, number, table } from "../dom.js";
import { itemMap } from "../plots.js";

const SPLITS = { pool: "Pool: to be labelled", validation: "Validation", test: "Test" };

export async function data({ path, project, signal, to }) {
  const ofTiles = project.kind === "point_cloud";
  const bar = h("progress", { hidden: true, ariaLabel: "Upload" });
  const [jobsBox, sourcesBox, mapBox] = [h("div"), h("div"), h("div", hint("This shows the first source once it is ready."))];
  let jobs = [], shown, sourceLimit = 200;

  const send = (route) => async (values, element) => {
    const files = values.getAll("file"), failures = [];
    Object.assign(bar, { hidden: false, max: files.length });
    for (const [done, file] of files.entries()) {
      await upload(path + route, { ...Object.fromEntries(values), file }, (share) => (bar.value = done + share))
        .catch((error) => failures.push(error.message));
    }
    bar.hidden = true;
    element.reset();
    await update();
    if (failures.length) throw new Error(`${failures.length} of ${files.length} were refused. ${failures.slice(0, 3).join(" ")}`);
  };

  async function showMap(source) {
    shown = source;
    const { points } = await get(`/sources/${source.id}/map`);
    fill(mapBox,
      itemMap(`Items of ${source.name}`, points, ofTiles ? ["x, m", "y, m"] : ["seconds", "uncertainty"], { sized: ofTiles }),
      hint(`Source: ${source.name}.`, ofTiles && " The larger a dot, the less sure the model is."));
  }

  // Only the jobs from the oldest unfinished one on can have changed.
  async function update(always = false) {
    const waiting = jobs.findIndex((job) => !job.finished_at), settled = waiting < 0 ? jobs : jobs.slice(0, waiting);
    const { items } = await get(`${path}/jobs?limit=10000&cursor=${settled.at(-1)?.id ?? ""}`);
    if (!items.length && !always) return;
    const finished = () => jobs.filter((job) => job.finished_at).length, before = finished();
    jobs = [...settled, ...items];
    const urgency = (job) => ({ running: 0, failed: 1 })[job.status] ?? 2;
    const status = (job) =>
      job.error ? h("span.bad", job.error, " Fix that, then ", job.kind === "train" ? button("Retrain", () => post(`${path}/models`)) : "try again.")
        : job.status === "running" ? [job.stage, h("progress", { value: job.progress })] : [job.stage ?? job.status, job.kind === "import" && job.result?.notes.map((note) => hint(note))];
    const listed = jobs.toReversed().sort((a, b) => urgency(a) - urgency(b)).slice(0, 50);
    if (!jobsBox.contains(document.activeElement) || finished() !== before) {
      const cancel = (job) => !job.finished_at && button("Cancel", () => post(`/jobs/${job.id}/cancel`));
      fill(jobsBox, table({ Job: (job) => job.kind, Status: status, "": cancel }, listed, "Nothing has run yet."));
    }
    if (finished() !== before || always) await showSources();
  }

  async function showSources() {
    const { items: sources, next_cursor: more } = await get(`${path}/sources?limit=${sourceLimit}`), ready = sources.filter((source) => source.ready);
    const columns = {
      Name: (source) => [source.name, source.notes.map((note) => hint(note))],
      Split: (source) => source.split,
      [ofTiles ? "Tiles" : "Frames"]: (source) => (source.ready ? figure(source.item_count) : "reading"),
      "": (source) => source.ready && button(ofTiles ? "Map" : "Timeline", () => showMap(source)),
    };
    const showMore = more && sourceLimit < 10000 && button("Show more", () => ((sourceLimit = Math.min(5 * sourceLimit, 10000)), showSources()));
    fill(sourcesBox, table(columns, sources, "None yet. Upload some above."), showMore, ready.length > 0 && h("p", link(to("select"), "Select what to label")));
    if (ready.length) guarded(showMap)(ready.find((source) => source.id === shown?.id) ?? ready[0]);
  }

  await update(true);
  every(1, signal, update);
  const coverage = { "": "By format", named: "Clouds it names", all: "All clouds", none: "No cloud" };
  return [
    card(7, ofTiles ? "Upload clouds, or a zip of them" : "Upload drives: video, images or zips",
      form("Upload", send("/sources"), field("Files", "file", { type: "file", multiple: true, required: true }), choice("Split", "split", SPLITS),
        !ofTiles && number("Frames a second", "sample_rate", null, { placeholder: "2; 0 takes all" })), bar),
    card(5, "Import existing labels",
      form("Import", send("/labels"), field("A label file or zip", "file", { type: "file", required: true }), ofTiles && choice("Complete for", "covers", coverage))),
    card(4, "Sources", sourcesBox),
    card(4, ofTiles ? "Map of tiles" : "Timeline", mapBox),
    card(4, "Jobs", jobsBox),
  ];
}
