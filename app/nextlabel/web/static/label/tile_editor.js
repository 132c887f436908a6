// A tile's boxes, and what can be done to them. `tile_views.js` draws them and follows the pointer.
import { request } from "../api.js";
import { fill, h } from "../dom.js";
import { CLASS_KEYS } from "./frame_editor.js";
import { inFootprint, tileViews } from "./tile_views.js";

const HELP = {
  "drag": "Draw a box from above, or move, resize or turn one",
  "[ ]": "Previous or next box",
  "← → ↑ ↓": "Move; with Shift, resize",
  "PgUp PgDn": "Raise or lower; with Shift, height",
  "q e": "Turn",
};
const MIN_SIZE = 0.05;

export async function load(task) {
  const content = await (await request("GET", `${task.tile.points_url}?margin=true`)).arrayBuffer(), marker = "DATA binary\n";
  const start = new TextDecoder().decode(content.slice(0, 400)).indexOf(marker) + marker.length;
  return new Float32Array(content.slice(start));
}

export function open(task, points, { send, onChange }) {
  const drawn = task.draft?.boxes ?? [], corrected = new Set(drawn.map((box) => box.object_id));
  const state = {
    boxes: structuredClone([...drawn, ...task.prelabels.map((box) => ({ ...box, suggested: true }))]),
    neighbours: task.existing.filter((box) => !corrected.has(box.object_id)),
    selected: null,
  };
  const history = [], status = h("p", { role: "status" }), step = task.tile.size / 128;
  const accepted = () => state.boxes.filter((box) => !box.suggested);
  const asSent = (boxes) => JSON.stringify(boxes), before = asSent(accepted());
  let label = task.classes[0];
  state.selected = state.boxes[0] ?? null;

  function redraw() {
    const undecided = state.boxes.length - accepted().length;
    fill(status, `${accepted().length} drawn, ${undecided} suggested, ${state.neighbours.length} by others. New boxes: `, h("b", label));
    views.draw();
  }
  const remember = () => history.push(structuredClone(state.boxes));
  function changed() {
    for (const size of ["length", "width", "height"]) if (state.selected && !state.selected.ignore) state.selected[size] = Math.max(state.selected[size], MIN_SIZE);
    if (state.selected) delete state.selected.suggested;
    onChange();
    redraw();
  }
  const edit = (change) => (event) => state.selected && (remember(), change(state.selected, event), changed());

  // A new box reaches from the lowest to the highest point over its footprint.
  function add(footprint) {
    const box = { label, yaw: 0, ...footprint };
    let [low, high] = [Infinity, -Infinity];
    for (let at = 0; at < points.length; at += 4) {
      if (inFootprint(box, points[at], points[at + 1])) [low, high] = [Math.min(low, points[at + 2]), Math.max(high, points[at + 2])];
    }
    if (!(high - low > 0.3)) [low, high] = [0, 1.5];
    remember();
    state.boxes.push((state.selected = { ...box, z: (low + high) / 2, height: high - low }));
    changed();
  }
  function cycle(by) {
    const count = state.boxes.length;
    state.selected = state.boxes[(state.boxes.indexOf(state.selected) + by + count) % count] ?? null;
    redraw();
  }
  const remove = edit((box) => {
    state.boxes.splice(state.boxes.indexOf(box), 1);
    state.selected = null;
  });
  const toNextSuggestion = (action) => () => (action(), (state.selected = state.boxes.find((box) => box.suggested) ?? state.selected), redraw());
  function acceptAll() {
    remember();
    for (const box of state.boxes) delete box.suggested;
    changed();
  }
  function undo() {
    if (!history.length) return;
    const position = state.boxes.indexOf(state.selected);
    [state.boxes, state.selected] = [history.pop(), null];
    changed();
    state.selected = state.boxes[position] ?? null;
    redraw();
  }
  function nothingHere() {
    if (accepted().length) throw new Error("Boxes are drawn here. Delete them first, or submit them.");
    return send({ boxes: [] });
  }
  const nudge = (axis, size, sign) => edit((box, event) => (box[event.shiftKey ? size : axis] += sign * step));
  const turn = (sign) => edit((box) => (box.yaw += (sign * Math.PI) / 72));
  const views = tileViews(task.tile, points, state, { add, remember, changed, redraw });
  redraw();

  return {
    title: `${task.tile.source_name}. Draw every object whose centre is in the square.`,
    view: views.element,
    status,
    classes: task.classes.map((name, index) => [name, CLASS_KEYS[index], () => ((label = name), edit((box) => (box.label = name))(), redraw())]),
    actions: [
      ["Nothing here", "n", nothingHere],
      ["Add", "a", () => add({ x: 0, y: 0, length: 40 * step, width: 18 * step })],
      ["Delete", "Delete", toNextSuggestion(remove)],
      ...(task.prelabels.length ? [["Accept one", "y", toNextSuggestion(edit(() => {}))], ["Accept all", "=", acceptAll]] : []),
      ["Undo", "z", undo],
    ],
    keys: {
      "[": () => cycle(-1), "]": () => cycle(1), q: turn(1), e: turn(-1), Backspace: toNextSuggestion(remove), "ctrl+z": undo,
      ArrowLeft: nudge("x", "length", -1), ArrowRight: nudge("x", "length", 1),
      ArrowDown: nudge("y", "width", -1), ArrowUp: nudge("y", "width", 1),
      PageDown: nudge("z", "height", -1), PageUp: nudge("z", "height", 1),
    },
    help: h("dl.keys", Object.entries(HELP).map(([key, effect]) => [h("dt", h("kbd", key)), h("dd", effect)])),
    // A draft keeps undecided suggestions out, so that they can never pass for a person's work.
    draft: () => ({ boxes: accepted() }),
    answer() {
      if (accepted().length < state.boxes.length) throw new Error("Accept or delete each suggested box first.");
      if (!state.boxes.length && !task.draft && !state.neighbours.length) throw new Error("Nothing is drawn. If the tile is empty, press n.");
      return { boxes: accepted() };
    },
    changed: ({ boxes }) => asSent(boxes) !== before,
  };
}
