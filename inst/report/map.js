// The report's map. R/report-map.R describes its data. Names reach the page only as text nodes.
(() => {
  "use strict";

  const NO_VALUE = 255;
  const RAMPS = {
    number: ["#440154", "#3b528b", "#21908c", "#5dc863", "#fde725"],
    gene: ["#ebebeb", "#fdbb84", "#d7301f", "#4d0013"],
  };
  const GREY = [225, 225, 225];

  const byId = (id) => document.getElementById(id);
  const count = (number) => number.toLocaleString("en");
  const percent = (share) => `${(100 * share).toPrecision(3)}%`;
  const channels = (hex) => [1, 3, 5].map((start) => parseInt(hex.slice(start, start + 2), 16));
  const pixel = ([red, green, blue]) => (255 << 24) | (blue << 16) | (green << 8) | red;

  function element(tag, ...children) {
    const node = document.createElement(tag);
    node.append(...children);
    return node;
  }

  async function unpack(text, Type) {
    const binary = atob(text);
    const bytes = new Uint8Array(binary.length);
    for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Type(await new Response(stream).arrayBuffer());
  }

  function alongRamp(ramp, share) {
    const place = share * (ramp.length - 1);
    const step = Math.min(Math.floor(place), ramp.length - 2);
    const [from, to] = [channels(ramp[step]), channels(ramp[step + 1])];
    return from.map((channel, index) => Math.round(channel + (place - step) * (to[index] - channel)));
  }

  const rampOf = (layer) => (layer.marks ? RAMPS.gene : RAMPS.number);

  class TissueMap {
    constructor(data) {
      this.data = data;
      this.canvas = byId("map");
      this.dots = document.createElement("canvas");
      // The layer is null for the domains, and the chosen domain is 0 for none.
      this.layer = null;
      this.chosen = 0;
    }

    async start() {
      this.domains = await unpack(this.data.domain, Uint16Array);
      const numbers = this.data.layers.filter((layer) => !layer.marks);
      await Promise.all(numbers.map((layer) => this.load(layer)));
      this.fillControls();
      await this.showSample(0);
      this.listen();
    }

    async load(layer) {
      layer.codes ??= await unpack(layer.values, Uint8Array);
    }

    fillControls() {
      const { samples, layers, domains } = this.data;
      samples.forEach((sample, index) => byId("sample").add(new Option(sample.name, index)));
      byId("sample").parentElement.hidden = samples.length === 1;
      byId("layer").add(new Option("Domain", -1));
      layers.forEach((layer, index) => {
        byId("layer").add(new Option(layer.marks ? `${layer.name} (marks ${layer.marks})` : layer.name, index));
      });
      domains.forEach((domain, index) => {
        const button = element("button", domain.name);
        button.style.borderLeftColor = domain.colour;
        button.addEventListener("click", () => this.choose(index + 1));
        byId("legend").append(button);
      });
    }

    async showSample(index) {
      const sample = this.data.samples[index];
      sample.places ??= await Promise.all([sample.x, sample.y].map((axis) => unpack(axis, Uint16Array)));
      if (sample.picture && !sample.image) {
        const image = new Image();
        image.src = sample.picture.address;
        await image.decode();
        sample.image = image;
      }
      if (Number(byId("sample").value) !== index) return;
      this.sample = sample;
      this.first = this.data.samples.slice(0, index).reduce((sum, earlier) => sum + earlier.cells, 0);
      this.recolour();
      this.showAll();
    }

    async showLayer(index) {
      const layer = this.data.layers[index] ?? null;
      if (layer) await this.load(layer);
      if (Number(byId("layer").value) !== index) return;
      this.layer = layer;
      byId("scale").replaceChildren();
      if (layer) {
        const bar = element("div");
        bar.style.background = `linear-gradient(to right, ${rampOf(layer).join()})`;
        const ends = ["0", layer.marks ? "log expression" : layer.name, layer.highest.toPrecision(2)];
        byId("scale").append(bar, element("p", ...ends.map((text) => element("span", text))));
      }
      this.recolour();
    }

    // Choosing a domain again lets go of it.
    choose(code) {
      this.chosen = code === this.chosen ? 0 : code;
      [...byId("legend").children].forEach((button, index) => button.setAttribute("aria-pressed", index + 1 === this.chosen));
      byId("details").replaceChildren(...(this.chosen ? this.describe(this.data.domains[code - 1]) : []));
      this.recolour();
    }

    describe(domain) {
      const inSample = (name, index) =>
        element("li", `${name}: ${count(domain.counts[index])} (${percent(domain.shares[index])} of it)`);
      return [
        element("h3", `Domain ${domain.name}`),
        element("p", `${count(domain.cells)} cells, ${percent(domain.cells / this.data.total)} of all`),
        element("p", element("b", "Markers: "), domain.markers.join(", ") || "none listed"),
        element("p", element("b", "Samples")),
        element("ul", ...domain.samples.map(inSample)),
      ];
    }

    // The pixel of each cell of the sample. Those outside a chosen domain are faint.
    recolour() {
      const { layer, chosen, first, domains } = this;
      const ofCode = (_, code) => (code > layer.steps ? GREY : alongRamp(rampOf(layer), code / layer.steps));
      const colours = layer ? Array.from({ length: 256 }, ofCode) : [GREY, ...this.data.domains.map((domain) => channels(domain.colour))];
      const palette = Int32Array.from(colours, pixel);
      const codes = layer ? layer.codes : domains;
      this.pixels = new Int32Array(this.sample.cells);
      for (let cell = 0; cell < this.pixels.length; cell++) {
        const colour = palette[codes[first + cell]];
        this.pixels[cell] = chosen && domains[first + cell] !== chosen ? colour & 0x28ffffff : colour;
      }
      this.redraw();
    }

    // A view puts the tissue's origin at `left` and `top`, with `zoom` pixels to one of its units.
    showAll() {
      const { canvas, sample } = this;
      this.density = Math.min(window.devicePixelRatio, 2);
      for (const own of [canvas, this.dots]) {
        own.width = Math.max(1, Math.round(canvas.clientWidth * this.density));
        own.height = Math.max(1, Math.round(canvas.clientHeight * this.density));
      }
      this.painted = new ImageData(canvas.width, canvas.height);
      const margin = 2 * sample.spacing;
      const zoom = 0.94 * Math.min(canvas.width / (sample.width + margin), canvas.height / (sample.height + margin));
      this.wholeZoom = zoom;
      this.view = { zoom, left: (canvas.width - zoom * sample.width) / 2, top: (canvas.height - zoom * sample.height) / 2 };
      this.redraw();
    }

    zoomBy(factor, [x, y] = [this.canvas.width / 2, this.canvas.height / 2]) {
      const closest = Math.max(80 / this.sample.spacing, 2 * this.wholeZoom);
      const zoom = Math.min(Math.max(this.view.zoom * factor, this.wholeZoom / 2), closest);
      const change = zoom / this.view.zoom;
      this.view = { zoom, left: x - change * (x - this.view.left), top: y - change * (y - this.view.top) };
      this.redraw();
    }

    redraw() {
      this.frame ??= requestAnimationFrame(() => {
        this.frame = null;
        this.draw();
      });
    }

    draw() {
      const { canvas, sample, view } = this;
      const context = canvas.getContext("2d");
      context.clearRect(0, 0, canvas.width, canvas.height);
      if (sample.image) {
        const [x, y, width, height] = sample.picture.box.map((length) => length * view.zoom);
        context.drawImage(sample.image, view.left + x, view.top + y, width, height);
      }
      this.paintCells();
      context.globalAlpha = Number(byId("opacity").value);
      context.drawImage(this.dots, 0, 0);
      context.globalAlpha = 1;
      if (sample.microns) this.drawScaleBar(context);
      canvas.dataset.drawn = "true";
    }

    // Straight into the pixels, since a million calls to the canvas would take seconds.
    paintCells() {
      const { width, height } = this.canvas;
      const { zoom, left, top } = this.view;
      const [xs, ys] = this.sample.places;
      const colours = this.pixels;
      const target = new Int32Array(this.painted.data.buffer).fill(0);
      const radius = this.sample.spacing * zoom * (this.sample.image ? 0.36 : 0.5);
      const reach = Math.round(radius - 0.1);
      const halfWidths = Int32Array.from({ length: 2 * reach + 1 }, (_, row) =>
        Math.round(Math.sqrt(Math.max(radius ** 2 - (row - reach) ** 2, 0)) - 0.1));
      for (let cell = 0; cell < colours.length; cell++) {
        const x = Math.floor(left + zoom * xs[cell]);
        const y = Math.floor(top + zoom * ys[cell]);
        if (x < -reach || y < -reach || x >= width + reach || y >= height + reach) continue;
        for (let row = Math.max(y - reach, 0); row <= Math.min(y + reach, height - 1); row++) {
          const half = halfWidths[row - y + reach];
          const end = row * width + Math.min(x + half, width - 1);
          for (let at = row * width + Math.max(x - half, 0); at <= end; at++) target[at] = colours[cell];
        }
      }
      this.dots.getContext("2d").putImageData(this.painted, 0, 0);
    }

    drawScaleBar(context) {
      const perPixel = this.sample.microns / this.view.zoom;
      const most = (this.canvas.width / 5) * perPixel;
      const magnitude = 10 ** Math.floor(Math.log10(most));
      const microns = magnitude * ([5, 2].find((digit) => digit * magnitude <= most) ?? 1);
      const [unit, bottom, length] = [this.density, this.canvas.height, microns / perPixel];
      context.fillStyle = "#ffffffd0";
      context.fillRect(6 * unit, bottom - 36 * unit, length + 12 * unit, 30 * unit);
      context.fillStyle = "#000";
      context.fillRect(12 * unit, bottom - 15 * unit, length, 3 * unit);
      context.font = `${13 * unit}px sans-serif`;
      context.fillText(microns >= 1000 ? `${microns / 1000} mm` : `${microns} \u00b5m`, 12 * unit, bottom - 20 * unit);
    }

    // The index among all cells of the one under a point of the canvas, or -1.
    cellAt([x, y]) {
      const { zoom, left, top } = this.view;
      const [xs, ys] = this.sample.places;
      const [atX, atY] = [(x - left) / zoom, (y - top) / zoom];
      let nearest = -1;
      let least = Math.max(this.sample.spacing, 4 / zoom) ** 2;
      for (let cell = 0; cell < xs.length; cell++) {
        const squared = (xs[cell] - atX) ** 2 + (ys[cell] - atY) ** 2;
        if (squared < least) [nearest, least] = [this.first + cell, squared];
      }
      return nearest;
    }

    hover(event) {
      const cell = this.cellAt(this.pointOf(event));
      const box = byId("hover");
      box.hidden = cell < 0;
      if (cell < 0) return;
      const layers = this.data.layers.filter((layer) => (!layer.marks || layer === this.layer) && layer.codes[cell] !== NO_VALUE);
      const value = (layer) => ((layer.codes[cell] / layer.steps) * layer.highest).toFixed(layer.marks ? 1 : 2);
      const domain = this.data.domains[this.domains[cell] - 1];
      box.textContent = [domain ? `Domain ${domain.name}` : "No domain", ...layers.map((layer) => `${layer.name}: ${value(layer)}`)].join("\n");
      box.style.left = `${Math.min(event.offsetX + 14, this.canvas.clientWidth - 140)}px`;
      box.style.top = `${event.offsetY + 14}px`;
    }

    pointOf(event) {
      return [event.offsetX * this.density, event.offsetY * this.density];
    }

    listen() {
      const on = (id, name, act) => byId(id).addEventListener(name, act, { passive: false });
      // A press that moves no more than a few pixels is a click.
      let press = null;
      on("map", "pointerdown", (event) => {
        press = { start: this.pointOf(event), view: this.view, isDrag: false };
        this.canvas.setPointerCapture(event.pointerId);
      });
      on("map", "pointermove", (event) => {
        if (!press) return this.hover(event);
        const [right, down] = this.pointOf(event).map((place, axis) => place - press.start[axis]);
        press.isDrag ||= Math.hypot(right, down) > 4 * this.density;
        if (!press.isDrag) return;
        byId("hover").hidden = true;
        this.view = { zoom: press.view.zoom, left: press.view.left + right, top: press.view.top + down };
        this.redraw();
      });
      on("map", "pointerup", (event) => {
        if (press && !press.isDrag) this.choose(this.domains[this.cellAt(this.pointOf(event))] ?? 0);
        press = null;
      });
      on("map", "pointercancel", () => (press = null));
      on("map", "pointerleave", () => (byId("hover").hidden = true));
      on("map", "wheel", (event) => {
        event.preventDefault();
        const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : 30 * event.deltaY;
        this.zoomBy(Math.exp(-pixels / 400), this.pointOf(event));
      });
      on("zoom-in", "click", () => this.zoomBy(1.6));
      on("zoom-out", "click", () => this.zoomBy(1 / 1.6));
      on("whole", "click", () => this.showAll());
      on("opacity", "input", () => this.redraw());
      on("sample", "change", (event) => this.showSample(Number(event.target.value)));
      on("layer", "change", (event) => this.showLayer(Number(event.target.value)));
      window.addEventListener("resize", () => this.showAll());
    }
  }

  document.addEventListener("DOMContentLoaded", () => new TissueMap(JSON.parse(byId("map-data").textContent)).start());
})();
