import { request } from "../api.js";
import { figure, h, percent } from "../dom.js";

// Digits, then the letters that the page does not use.
export const CLASS_KEYS = "1234567890bcdfghijklmoptuvwx";

export const load = async (task) => (await request("GET", `${task.frame.image_url}?format=jpeg`)).blob();

export function open(task, picture, { send }) {
  const [suggestion] = task.prelabels, offered = task.draft?.label ?? suggestion?.label, src = URL.createObjectURL(picture);
  return {
    title: `${task.frame.source_name}, frame ${task.frame.frame}, at ${figure(task.frame.time, 1)} s`,
    view: h("img.frame", { src, alt: "The frame to label", onload: () => URL.revokeObjectURL(src) }),
    status: h("p", offered ? [task.draft ? "Answer: " : "Suggested: ", h("b", offered), suggestion && ` (${percent(suggestion.score)})`] : "Choose its class."),
    classes: task.classes.map((label, index) => [label, CLASS_KEYS[index], () => send({ label })]),
    actions: [],
    keys: {},
    answer() {
      if (!offered) throw new Error("There is no suggestion to confirm. Choose a class.");
      return { label: offered };
    },
    changed: ({ label }) => label !== task.draft.label,
  };
}
