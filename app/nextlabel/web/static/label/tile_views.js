// Top, side and front views. The last two follow the selected box, along and across it.
import { h } from "../dom.js";

const COLOURS = { drawn: "#5ee0a0", suggested: "#ffb04d", neighbour: "#9aa5b5", selected: "#ffffff" };
const HEIGHT_BANDS = 24, GRIP = 9;
const CORNERS = [[1, 1], [-1, 1], [-1, -1], [1, -1]];
const turned = ([x, y], angle) => [x * Math.cos(angle) - y * Math.sin(angle), x * Math.sin(angle) + y * Math.cos(angle)];

export function inFootprint(box, x, y) {
  const [along, across] = turned([x - box.x, y - box.y], -box.yaw);
  return Math.abs(along) <= box.length / 2 && Math.abs(across) <= box.width / 2;
}

function byHeight(points) {
  const heights = points.filter((_, at) => at % 4 === 2).sort();
  const [low = 0, high = 1] = [0.02, 0.98].map((share) => heights[Math.floor(share * heights.length)]);
  const bands = Array.from({ length: HEIGHT_BANDS }, () => []);
  for (let at = 0; at < points.length; at += 4) {
    // The root spends most colours near the ground, where most objects are.
    const share = Math.sqrt(Math.max(points[at + 2] - low, 0) / Math.max(high - low, 1));
    bands[Math.min(Math.floor(share * HEIGHT_BANDS), HEIGHT_BANDS - 1)].push(at);
  }
  return { bands, low, high };
}

export function tileViews(tile, points, state, { add, remember, changed, redraw }) {
  const { bands, low, high } = byHeight(points), whole = tile.size + 2 * tile.margin;
  let drag = null;

  // A view maps the tile to its own plane, and each box to a rectangle there, and back.
  const top = {
    name: "Top",
    frame: () => ({ centre: [0, 0], span: [whole, whole], project: (x, y) => [x, y] }),
    rectangle: (box) => ({ centre: [box.x, box.y], size: [box.length, box.width], angle: box.yaw }),
    apply: (box, { centre: [x, y], size: [length, width], angle: yaw }) => Object.assign(box, { x, y, length, width, yaw }),
  };
  const upright = (name, turn, size, depth) => ({
    name,
    frame() {
      const box = drag?.from ?? state.selected, angle = (box?.yaw ?? 0) + turn, [cos, sin] = [Math.cos(angle), Math.sin(angle)];
      const origin = [box?.x ?? 0, box?.y ?? 0], reach = box ? box[depth] / 2 + 0.3 : whole;
      const project = (x, y, z) =>
        Math.abs((y - origin[1]) * cos - (x - origin[0]) * sin) <= reach ? [(x - origin[0]) * cos + (y - origin[1]) * sin, z] : null;
      const span = box ? [1.6 * box[size] + 1, 1.6 * box.height + 1] : [whole, high - low + 2];
      return { centre: [0, box?.z ?? (low + high) / 2], span, project, angle, origin };
    },
    rectangle(box, { project, angle }) {
      const centre = project(box.x, box.y, box.z), [cos, sin] = turned([1, 0], box.yaw - angle);
      return centre && { centre, size: [Math.abs(cos) * box.length + Math.abs(sin) * box.width, box.height], angle: 0 };
    },
    apply(box, { centre: [along, z], size: [extent, height] }, { angle, origin }) {
      const [x, y] = turned([along, 0], angle);
      Object.assign(box, { x: origin[0] + x, y: origin[1] + y, z, [size]: extent, height });
    },
  });

  const at = ({ centre, size, angle }, [u, v]) => turned([(u * size[0]) / 2, (v * size[1]) / 2], angle).map((value, axis) => value + centre[axis]);
  const turnGrip = (rectangle, scale) => at(rectangle, [1 + 44 / scale / rectangle.size[0], 0]);

  function camera(view) {
    const frame = view.frame(), { clientWidth: width, clientHeight: height } = view.canvas;
    const scale = Math.min(width / frame.span[0], height / frame.span[1]);
    return {
      ...frame, scale,
      toScreen: ([u, v]) => [width / 2 + (u - frame.centre[0]) * scale, height / 2 - (v - frame.centre[1]) * scale],
      toPlane: ({ offsetX, offsetY }) => [frame.centre[0] + (offsetX - width / 2) / scale, frame.centre[1] - (offsetY - height / 2) / scale],
    };
  }

  function draw(view) {
    const { canvas } = view, lens = camera(view), pen = canvas.getContext("2d");
    Object.assign(canvas, { width: canvas.clientWidth * devicePixelRatio, height: canvas.clientHeight * devicePixelRatio });
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui";
    const dot = (place, side) => pen.fillRect(...lens.toScreen(place).map((value) => value - side / 2), side, side);
    function outline(rectangle, colour, dashes = []) {
      pen.strokeStyle = pen.fillStyle = colour;
      pen.setLineDash(dashes);
      pen.beginPath();
      for (const corner of CORNERS) pen.lineTo(...lens.toScreen(at(rectangle, corner)));
      pen.closePath();
      pen.stroke();
    }
    bands.forEach((band, index) => {
      pen.fillStyle = `hsl(${235 - (235 * index) / (HEIGHT_BANDS - 1)} 85% 62%)`;
      for (const point of band) {
        const place = lens.project(points[point], points[point + 1], points[point + 2]);
        if (place) dot(place, points.length > 80000 ? 1.5 : 2.5);
      }
    });
    if (view === top) outline({ centre: [0, 0], size: [tile.size, tile.size], angle: 0 }, "#ffffff70");
    pen.lineWidth = 1.5;
    for (const box of [...state.neighbours, ...state.boxes]) {
      const rectangle = view.rectangle(box, lens), kind = state.neighbours.includes(box) ? "neighbour" : box.suggested ? "suggested" : "drawn";
      if (!rectangle) continue;
      outline(rectangle, COLOURS[kind], box.suggested ? [6, 4] : []);
      const highest = CORNERS.map((corner) => lens.toScreen(at(rectangle, corner))).sort((a, b) => a[1] - b[1] || a[0] - b[0])[0];
      pen.fillText(box.label, highest[0], highest[1] - 7);
      if (box !== state.selected) continue;
      pen.fillStyle = COLOURS.selected;
      for (const corner of CORNERS) dot(at(rectangle, corner), 7);
      if (view === top) pen.beginPath(), pen.arc(...lens.toScreen(turnGrip(rectangle, lens.scale)), 5, 0, 7), pen.fill();
    }
    if (view === top && drag?.sketch) outline(drag.sketch, COLOURS.drawn);
    pen.fillStyle = COLOURS.neighbour;
    pen.fillText(view.name, 8, 17);
  }

  // What the pointer has taken hold of, as a function from where it is now to the box's new rectangle.
  function grab(view, lens, start) {
    const near = (place) => Math.hypot(place[0] - start[0], place[1] - start[1]) * lens.scale < GRIP;
    const from = ({ centre, angle }, place) => turned([place[0] - centre[0], place[1] - centre[1]], -angle);
    const held = state.selected && view.rectangle(state.selected, lens);
    if (held && view === top && near(turnGrip(held, lens.scale))) {
      return ([x, y]) => ({ ...held, angle: Math.atan2(y - held.centre[1], x - held.centre[0]) });
    }
    const corner = held && CORNERS.find((each) => near(at(held, each)));
    if (corner) {
      const fixed = at(held, corner.map((sign) => -sign));
      return (place) => ({ ...held, centre: fixed.map((value, axis) => (value + place[axis]) / 2), size: from({ ...held, centre: fixed }, place).map(Math.abs) });
    }
    const under = (box) => {
      const rectangle = box && view.rectangle(box, lens);
      return rectangle && from(rectangle, start).every((value, axis) => Math.abs(value) <= rectangle.size[axis] / 2);
    };
    const box = [state.selected, ...state.boxes].find(under) ?? null, wasSelected = box === state.selected;
    if (view === top || box) state.selected = box;
    if (!box || (view !== top && !wasSelected)) return null; // an upright view first turns to face the box
    const moved = view.rectangle(box, lens);
    return (place) => ({ ...moved, centre: moved.centre.map((value, axis) => value + place[axis] - start[axis]) });
  }

  const views = [top, upright("Side", 0, "length", "width"), upright("Front", Math.PI / 2, "width", "length")];
  for (const view of views) {
    view.canvas = h("canvas", {
      role: "img",
      ariaLabel: `${view.name} view`,
      onpointerdown(event) {
        const lens = camera(view), start = lens.toPlane(event), follow = grab(view, lens, start);
        drag = { view, lens, start, follow, from: state.selected && { ...state.selected } };
        view.canvas.setPointerCapture(event.pointerId);
        redraw();
      },
      onpointermove(event) {
        if (drag?.view !== view) return;
        const place = drag.lens.toPlane(event), travel = place.map((value, axis) => value - drag.start[axis]);
        if (!drag.moved && Math.hypot(...travel) * drag.lens.scale < 3) return;
        if (drag.follow) {
          if (!drag.moved) remember();
          view.apply(state.selected, drag.follow(place), drag.lens);
          changed();
        } else if (view === top) {
          drag.sketch = { centre: place.map((value, axis) => value - travel[axis] / 2), size: travel.map(Math.abs), angle: 0 };
          draw(top);
        }
        drag.moved = true;
      },
      onlostpointercapture() {
        const sketch = drag?.sketch;
        drag = null;
        if (!sketch) return redraw();
        const [length, width] = sketch.size.toSorted((a, b) => b - a);
        add({ x: sketch.centre[0], y: sketch.centre[1], length, width, yaw: length === sketch.size[0] ? 0 : Math.PI / 2 });
      },
    });
  }
  const element = h("div.views", views.map((view) => view.canvas)), drawAll = () => element.isConnected && views.forEach(draw);
  new ResizeObserver(drawAll).observe(element);
  return { element, draw: drawAll };
}
