// Pulls the queue: keeps the lease, saves drafts, and has the next task ready. An editor does the rest.
import { call, post } from "../api.js";
import { button, card, every, fill, guarded, h, hint, link, say } from "../dom.js";
import * as frames from "./frame_editor.js";
import * as tiles from "./tile_editor.js";

const REASONS = {
  nothing_left: "There is nothing left to do. A manager can open the next round.",
  all_leased: "Others hold the remaining tasks. One comes back if its lease runs out.",
  left_for_others: "What is left is for someone else.",
  budget_reached: "The budget is spent. A manager can raise it.",
};
const IDLE_SECONDS = 30;

export async function labelling({ path, project, signal, refresh }, reviewing) {
  if (project.rectangles) return [card(12, "Rectangles are drawn in another tool", hint("Connect Label Studio or CVAT with `nextlabel connect`."))];
  const kind = project.kind === "image" ? frames : tiles;
  const [stage, panel] = [card(9), card(3)];
  let task, editor, ahead, keys = {}, busy = false, unsaved = false, active = 0, lastInput = 0;

  async function claim(query = "") {
    const next = await post(`${path}/${reviewing ? "reviews" : "tasks"}/next${query}`);
    return { ...next, data: next.task && (await kind.load(next.task)) };
  }

  // Time counts as active up to a pause of half a minute.
  function tick() {
    const now = performance.now() / 1000;
    active += Math.min(now - lastInput, IDLE_SECONDS);
    lastInput = now;
  }

  async function saveDraft() {
    if (!unsaved || busy || reviewing) return;
    const draft = editor.draft();
    unsaved = false;
    await call("PUT", `/tasks/${task.id}/draft`, { ...draft, active_seconds: active }).catch((error) => {
      unsaved = true;
      throw error;
    });
  }

  // On 409 the task is someone else's and the service has kept the work, so go on. Otherwise stay, to try again.
  async function finish(route, body) {
    if (busy) return;
    busy = true;
    try {
      tick();
      const taken = await post(`/tasks/${task.id}/${route}`, body && { ...body, active_seconds: active }).then(() => "", (error) => {
        if (error.status !== 409) throw error;
        return error.message;
      });
      const ready = await ahead;
      ahead = null;
      show(ready?.task ? ready : await claim());
      say(taken);
    } finally {
      busy = false;
    }
  }

  const send = (answer) => reviewing
    ? finish("review", editor.changed(answer) ? { verdict: "fix", ...answer } : { verdict: "accept" })
    : finish("submit", answer);

  function show(next) {
    [task, keys, unsaved, active, lastInput] = [next.task, {}, false, 0, performance.now() / 1000];
    if (!task) {
      fill(stage, h("h2", reviewing ? "Nothing to review" : "Nothing to label"), h("p", REASONS[next.reason]), button("Look again", refresh));
      return fill(panel, link("#/", "All projects"));
    }
    editor = kind.open(task, next.data, { send, onChange: () => (unsaved = true) });
    const comment = h("textarea", { rows: 2 });
    const reject = () => (comment.value.trim() ? finish("review", { verdict: "reject", comment: comment.value }) : (say("Write a comment, then reject."), comment.focus()));
    const actions = [
      [reviewing ? "Accept" : "Submit", "Enter", () => send(editor.answer()), ".primary"],
      reviewing ? ["Reject", "r", reject] : ["Skip", "s", () => finish("skip")],
      ...editor.actions,
    ];
    keys = { ...editor.keys, ...Object.fromEntries([...actions, ...editor.classes].map(([, key, action]) => [key, action])) };
    const buttons = (listed) => h("div.row", listed.map(([text, key, action, style]) => button([text, key && h("kbd", key)], action, style)));
    fill(stage, editor.view);
    fill(panel, h("h2", `Task ${task.id}`), hint(editor.title),
      task.comment && h("p.bad.prose", `Rejected: ${task.comment}`), task.instructions && h("p.prose", task.instructions),
      editor.status, buttons(editor.classes), buttons(actions), reviewing && h("label", "Comment, for a rejection", comment),
      reviewing && hint("Accepting after a change records a fix."), editor.help);
    if (!reviewing) ahead = claim("?another=true").catch(() => null);
  }

  addEventListener("keydown", guarded((event) => {
    const typing = event.target.matches("textarea, input"), onControl = event.key === "Enter" && event.target.matches("button, a");
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const action = keys[event.ctrlKey || event.metaKey ? `ctrl+${key}` : key];
    if (!action || typing || onControl || busy || event.altKey || (event.repeat && !editor.keys[key])) return;
    event.preventDefault();
    say("");
    return action(event);
  }), { signal });
  // A clicked button would otherwise keep the focus, and take the next Enter.
  panel.addEventListener("pointerup", (event) => event.target.closest("button")?.blur());
  for (const input of ["keydown", "pointerdown", "pointermove"]) addEventListener(input, tick, { signal });
  signal.addEventListener("abort", () => {
    guarded(saveDraft)();
    ahead?.then((next) => next?.task && post(`/tasks/${next.task.id}/release`)).catch(() => {});
  });
  every(1, signal, saveDraft);
  // Only while someone is at work, so that a forgotten tab gives its tasks back.
  let renewedAt = 0;
  every(20, signal, async () => {
    if (!task || busy || lastInput < renewedAt) return;
    renewedAt = performance.now() / 1000;
    for (const held of [task, (await ahead)?.task]) if (held && !busy) await post(`/tasks/${held.id}/renew`);
  });
  show(await claim());
  return [stage, panel];
}

