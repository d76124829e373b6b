// The graph on a canvas. A frame is a few paths, whatever the number of notes.
import { html, useEffect, useRef } from "./vendor/preact.js";
import { select, zoom, zoomIdentity } from "./vendor/zoom.js";

class View {
  nodes = [];
  links = [];
  places = [];
  edition = 0;
  transform = zoomIdentity;
  worker = new Worker(new URL("layout.js", import.meta.url), { type: "module" });

  constructor(canvas) {
    this.canvas = canvas;
    this.zoom = zoom().scaleExtent([0.02, 6]).on("zoom", ({ transform, sourceEvent }) => {
      this.transform = transform;
      this.moved ||= Boolean(sourceEvent);
      this.redraw();
    });
    select(canvas).call(this.zoom);
    this.worker.onmessage = ({ data }) => {
      if (data.edition !== this.edition) return;
      this.places = data.places;
      this.fit();
    };
    this.watcher = new ResizeObserver(() => this.fit());
    this.watcher.observe(canvas);
  }

  close() {
    this.worker.terminate();
    this.watcher.disconnect();
  }

  // load keeps each note where it was.
  load({ nodes, links }) {
    const was = new Map(this.nodes.map((node, i) => [node.path, { x: this.places[2 * i], y: this.places[2 * i + 1] }]));
    const starts = nodes.map((node) => was.get(node.path) ?? {});
    this.degrees = nodes.map(() => 0);
    for (const end of links.flat()) this.degrees[end]++;
    this.byDegree = [...nodes.keys()].sort((a, b) => this.degrees[b] - this.degrees[a]);
    Object.assign(this, { nodes, links, places: starts.flatMap(({ x, y }) => [x, y]) });
    this.worker.postMessage({ edition: ++this.edition, nodes: starts, links, settled: was.size > 0 });
  }

  // fit frames what is shown, until the owner takes over.
  fit() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const shown = [...this.nodes.keys()].filter((i) => this.shown(i) && Number.isFinite(this.places[2 * i]));
    if (!this.moved && shown.length) {
      const span = (axis) => shown.reduce(([low, high], i) => [Math.min(low, this.places[2 * i + axis]), Math.max(high, this.places[2 * i + axis])], [Infinity, -Infinity]);
      const [[left, right], [top, bottom]] = [span(0), span(1)];
      const scale = Math.min((width - 120) / (right - left), (height - 110) / (bottom - top), 1.8);
      select(this.canvas).call(this.zoom.transform, zoomIdentity.translate(width / 2, height / 2 - 20).scale(Math.max(scale, 0.02)).translate(-(left + right) / 2, -(top + bottom) / 2));
    }
    this.redraw();
  }

  nudge(scale, x = 0, y = 0) {
    this.moved = true;
    select(this.canvas).call(this.zoom.scaleBy, scale).call(this.zoom.translateBy, x / this.transform.k, y / this.transform.k);
  }

  shown = () => true;
  at = (i) => this.transform.apply([this.places[2 * i], this.places[2 * i + 1]]);
  radius = (i) => Math.max((3.5 + Math.min(Math.sqrt(this.degrees[i]) * 1.3, 9)) * Math.min(this.transform.k, 1.2), 1.2);

  find(x, y) {
    const distance = (i) => Math.hypot(this.at(i)[0] - x, this.at(i)[1] - y) - this.radius(i);
    return this.nodes[[...this.nodes.keys()].filter((i) => this.shown(i) && distance(i) < 10).sort((a, b) => distance(a) - distance(b))[0]];
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = undefined;
      this.draw();
    });
  }

  draw() {
    const { canvas, nodes } = this;
    const [width, height, style] = [canvas.clientWidth, canvas.clientHeight, getComputedStyle(canvas)];
    const colour = (name) => style.getPropertyValue(name);
    const [wide, high] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
    if (canvas.width !== wide || canvas.height !== high) Object.assign(canvas, { width: wide, height: high });
    const pen = canvas.getContext("2d");
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, width, height);
    const points = nodes.map((_, i) => this.shown(i) && this.at(i));
    const inView = points.map((point) => point && point[0] > -20 && point[1] > -20 && point[0] < width + 20 && point[1] < height + 20);
    const count = inView.filter(Boolean).length;
    const crowded = count > 1500; // then links are a haze, and dots too small to have a shape
    const chosen = nodes.findIndex((node) => node.path === this.chosen);

    const lines = (name, wanted) => {
      pen.strokeStyle = colour(name);
      pen.beginPath();
      for (const [a, b] of this.links) {
        if (!points[a] || !points[b] || !wanted(a, b)) continue;
        pen.moveTo(...points[a]);
        pen.lineTo(...points[b]);
      }
      pen.stroke();
    };
    pen.lineWidth = 1 / devicePixelRatio;
    if (!crowded) lines("--edge", (a, b) => inView[a] || inView[b]);
    pen.lineWidth = 1.5;
    lines("--accent", (a, b) => a === chosen || b === chosen);

    const dots = (name, hollow, wanted) => {
      pen.strokeStyle = pen.fillStyle = colour(name);
      pen.beginPath();
      nodes.forEach((node, i) => {
        if (!inView[i] || !wanted(node, i)) return;
        const [[x, y], r] = [points[i], this.radius(i)];
        if (crowded) return pen.fillRect(x - r, y - r, 2 * r, 2 * r);
        pen.moveTo(x + r, y);
        pen.arc(x, y, r, 0, 2 * Math.PI);
      });
      if (hollow) pen.fillStyle = colour("--ground");
      pen.fill();
      if (hollow) pen.stroke();
    };
    dots("--accent", false, (node) => !node.stub);
    dots("--faint", true, (node) => node.stub);
    dots("--warm", false, (_, i) => i === chosen);

    // The best-linked notes get their names first, and no name covers another.
    Object.assign(pen, { font: "12px system-ui, sans-serif", textAlign: "center", strokeStyle: colour("--ground"), lineWidth: 3, lineJoin: "round" });
    const taken = [];
    for (const i of [chosen, ...this.byDegree ?? []].filter((i) => inView[i]).slice(0, crowded ? 25 : 150)) {
      const name = nodes[i].name.slice(0, 32);
      const [x, y, half] = [points[i][0], points[i][1] + this.radius(i) + 13, pen.measureText(name).width / 2 + 3];
      if (taken.some((box) => Math.abs(box[0] - x) < box[2] + half && Math.abs(box[1] - y) < 15)) continue;
      taken.push([x, y, half]);
      pen.fillStyle = colour(nodes[i].stub ? "--faint" : "--ink");
      pen.strokeText(name, x, y);
      pen.fillText(name, x, y);
    }
    canvas.setAttribute("aria-label", `Graph of notes, ${count} in view. Arrow keys move it, plus and minus zoom.`);
  }
}

const keys = { "+": [1.4], "=": [1.4], "-": [0.7], ArrowLeft: [1, 60], ArrowRight: [1, -60], ArrowUp: [1, 0, 60], ArrowDown: [1, 0, -60] };

// Graph shows the notes whose indexes are in the set shown.
export function Graph({ graph, shown, chosen, open }) {
  const [canvas, view] = [useRef(), useRef()];
  useEffect(() => {
    view.current = new View(canvas.current);
    return () => view.current.close();
  }, []);
  useEffect(() => {
    view.current.moved = false;
  }, [shown.filter]);
  useEffect(() => view.current.load(graph), [graph]);
  useEffect(() => Object.assign(view.current, { chosen, shown: (i) => shown.has(i) }).fit(), [shown, chosen]);
  const click = (event) => {
    const node = view.current.find(event.offsetX, event.offsetY);
    if (node) open(node);
  };
  return html`<canvas ref=${canvas} role="img" tabindex="0" onClick=${click} onKeyDown=${({ key }) => keys[key] && view.current.nudge(...keys[key])} />
    <div class="legend"><span class="dot" /> note <span class="dot stub" /> not written yet
      <button aria-label="Zoom in" onClick=${() => view.current.nudge(1.4)}>+</button><button aria-label="Zoom out" onClick=${() => view.current.nudge(0.7)}>−</button></div>`;
}
