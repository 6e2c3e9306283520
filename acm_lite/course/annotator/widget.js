// The annotator's front end. It edits one image's points and region, and sends each change to
// the kernel. Coordinates are in the image's pixels, except where a name says "screen".

const HIT_RADIUS = 8; // screen pixels
const DRAG_THRESHOLD = 4; // screen pixels: a shorter movement is a click
const MARKER_SIZE = 12; // screen pixels
const MAX_ZOOM = 16;
const COLORS = { points: "#ffe119", region: "#42d4f4", outside: "#a9a9a9" };
const STATUS_LABELS = {
  suggested: "the model's suggestion, not confirmed",
  draft: "draft saved, not confirmed",
  confirmed: "confirmed",
};
const STATUS_MARKS = { suggested: "○", draft: "✎", confirmed: "✓" };
const SHORTCUTS = {
  p: "points", r: "region", z: "undo", Z: "redo", y: "redo", h: "hide", "+": "zoomIn",
  "=": "zoomIn", "-": "zoomOut", 0: "fit", ArrowLeft: "previous", ArrowRight: "next",
  Enter: "confirm",
};
const TEMPLATE = `
  <div class="toolbar">
    <button name="previous" title="Left arrow">Previous</button>
    <select aria-label="Image"></select>
    <button name="next" title="Right arrow">Next</button>
    <button name="confirm" title="Enter">Confirm</button>
    <span class="progress"></span>
  </div>
  <div class="toolbar">
    <button name="points" title="P">Points</button>
    <button name="region" title="R">Region</button>
    <button name="undo" title="Z">Undo</button>
    <button name="redo" title="Y">Redo</button>
    <button name="clear" title="Remove all points, or the region">Clear</button>
    <button name="revert" title="Restore the confirmed annotation">Revert</button>
    <button name="hide" title="H">Hide</button>
    <button name="zoomOut" title="-" aria-label="Zoom out">−</button>
    <button name="zoomIn" title="+" aria-label="Zoom in">+</button>
    <button name="fit" title="0">Fit</button>
  </div>
  <div class="status" role="status">Waiting for the kernel…</div>
  <div class="error" role="alert"></div>
  <div class="viewport" tabindex="0">
    <img class="photo" alt=""><img class="mask" alt=""><canvas></canvas>
  </div>
  <div class="help">Click to add or remove, and drag to move. Drag the background to pan.
    Ctrl+scroll zooms, and so does plain scrolling once the image has the focus.</div>`;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The even-odd rule, which the dataset's region masks use too. */
function isInsidePolygon([x, y], vertices) {
  let inside = false;
  vertices.forEach(([x0, y0], index) => {
    const [x1, y1] = vertices.at(index - 1);
    if (y0 <= y !== y1 <= y && x > x0 + ((y - y0) * (x1 - x0)) / (y1 - y0)) inside = !inside;
  });
  return inside;
}

/** Render a marker once: copying it is much faster than filling thousands of arcs. */
function createMarker(color, pixelRatio) {
  const size = Math.ceil(MARKER_SIZE * pixelRatio);
  const canvas = Object.assign(document.createElement("canvas"), { width: size, height: size });
  const context = canvas.getContext("2d");
  context.arc(size / 2, size / 2, size * 0.3, 0, 2 * Math.PI);
  Object.assign(context, { fillStyle: color, lineWidth: size / 10 });
  context.fill();
  context.stroke();
  return canvas;
}

class Annotator {
  id = Math.random().toString(36).slice(2); // a widget can have several views
  image = null; // the kernel's description of the open image
  annotation = { points: [], region: [] }; // replaced by each edit, never mutated
  undoStack = [];
  redoStack = [];
  tool = "points";
  isHidden = false;
  isLoading = false;
  pendingSaves = 0;
  camera = { x: 0, y: 0, zoom: 1 }; // screen = image * zoom + (x, y)
  isFitted = true;
  gesture = null;
  frameRequest = 0;

  constructor(model, root) {
    this.model = model;
    this.root = root;
    root.className = "acm-annotator";
    root.innerHTML = TEMPLATE;
    root.dataset.lmSuppressShortcuts = "true"; // or JupyterLab takes Z to undo a cell operation
    this.viewport = this.find(".viewport");
    this.canvas = this.find("canvas");

    for (const button of root.querySelectorAll("button")) {
      button.onclick = () => {
        this.runCommand(button.name);
        this.viewport.focus({ preventScroll: true });
      };
    }
    this.find("select").onchange = (event) => this.openImage(event.target.selectedIndex);
    this.viewport.onkeydown = (event) => this.handleKey(event);
    this.viewport.onpointerdown = (event) => this.startGesture(event);
    this.viewport.onpointermove = (event) => this.updateGesture(event);
    this.viewport.onpointerup = () => this.finishGesture();
    this.viewport.onpointercancel = () => this.cancelGesture();
    this.viewport.addEventListener("wheel", (event) => this.handleWheel(event), { passive: false });
    this.resizeObserver = new ResizeObserver(() => (this.isFitted ? this.fit() : this.redraw()));
    this.resizeObserver.observe(this.viewport);
    this.listener = (message, buffers) => this.handleMessage(message, buffers);
    model.on("msg:custom", this.listener);
    this.openImage(null);
  }

  dispose() {
    this.model.off("msg:custom", this.listener);
    this.resizeObserver.disconnect();
    for (const element of this.root.querySelectorAll("img")) URL.revokeObjectURL(element.src);
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  get isEditable() {
    return Boolean(this.image) && !this.isLoading;
  }

  // Messages to and from the kernel.

  openImage(index) {
    this.cancelGesture();
    this.isLoading = true;
    this.model.send({ type: "open", view: this.id, index });
    this.updateControls();
  }

  save(type) {
    this.pendingSaves += 1;
    this.model.send({ type, view: this.id, index: this.index, ...this.annotation });
    this.updateControls();
    this.redraw();
  }

  handleMessage(message, buffers) {
    this.statuses = message.statuses;
    if (message.view !== this.id) {
      const isStale = message.type !== "open" && message.index === this.index;
      return isStale ? this.openImage(this.index) : this.updateControls();
    }
    this.find(".error").textContent = message.error ?? "";
    if (message.type === "open") {
      this.showImage(message, buffers);
    } else {
      this.pendingSaves -= 1;
      this.hasUnsavedChanges = message.type === "edit" && Boolean(message.error);
    }
    if (message.type === "confirm") {
      this.isLoading = false;
      if (!message.error) this.finishConfirmation();
    }
    this.updateControls();
  }

  showImage({ index, names, image }, buffers) {
    Object.assign(this, { index, names, image, undoStack: [], redoStack: [], isLoading: false });
    this.annotation = image?.annotation ?? { points: [], region: [] };
    this.hasUnsavedChanges = false;
    for (const [position, element] of this.root.querySelectorAll("img").entries()) {
      URL.revokeObjectURL(element.src);
      element.hidden = !buffers?.[position];
      if (!element.hidden) element.src = URL.createObjectURL(new Blob([buffers[position]]));
    }
    this.fit();
  }

  finishConfirmation() {
    this.image.confirmed = this.annotation;
    const isOpen = (status) => status !== "confirmed";
    const later = this.statuses.findIndex((status, index) => index > this.index && isOpen(status));
    const index = later < 0 ? this.statuses.findIndex(isOpen) : later;
    if (index >= 0) this.openImage(index);
  }

  // Commands and edits.

  runCommand(name) {
    if (this.find(`[name=${name}]`).disabled) return;
    this.cancelGesture();
    const center = [this.viewport.clientWidth / 2, this.viewport.clientHeight / 2];
    const commands = {
      previous: () => this.openImage(this.index - 1),
      next: () => this.openImage(this.index + 1),
      confirm: () => {
        this.isLoading = true;
        this.save("confirm");
      },
      points: () => (this.tool = "points"),
      region: () => (this.tool = "region"),
      undo: () => this.restore(this.undoStack, this.redoStack),
      redo: () => this.restore(this.redoStack, this.undoStack),
      clear: () => this.commit({ [this.tool]: [] }),
      revert: () => this.commit(this.image.confirmed),
      hide: () => (this.isHidden = !this.isHidden),
      zoomIn: () => this.zoomBy(1.5, center),
      zoomOut: () => this.zoomBy(1 / 1.5, center),
      fit: () => this.fit(),
    };
    commands[name]();
    this.updateControls();
    this.redraw();
  }

  commit(changes) {
    this.undoStack.push(this.annotation);
    this.redoStack = [];
    this.annotation = { ...this.annotation, ...changes };
    this.save("edit");
  }

  restore(sourceStack, targetStack) {
    targetStack.push(this.annotation);
    this.annotation = sourceStack.pop();
    this.save("edit");
  }

  handleKey(event) {
    const name = SHORTCUTS[event.key];
    const hasModifier = event.ctrlKey || event.metaKey || event.altKey;
    if (!name || (hasModifier && name !== "undo" && name !== "redo")) return;
    if (name === "confirm" && (event.repeat || event.shiftKey)) return;
    event.preventDefault();
    event.stopPropagation();
    this.runCommand(name);
  }

  // Pointer gestures.

  getScreenPosition(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  convertToImage([x, y]) {
    return [(x - this.camera.x) / this.camera.zoom, (y - this.camera.y) / this.camera.zoom];
  }

  /** Return the index of the current tool's nearest vertex within HIT_RADIUS, or -1. */
  findVertex(screen) {
    const [x, y] = this.convertToImage(screen);
    let [nearest, limit] = [-1, HIT_RADIUS / this.camera.zoom];
    this.annotation[this.tool].forEach((vertex, index) => {
      const distance = Math.hypot(vertex[0] - x, vertex[1] - y);
      if (distance < limit) [nearest, limit] = [index, distance];
    });
    return this.isHidden ? -1 : nearest;
  }

  clampToImage([x, y]) {
    const round = (value, limit) => Math.round(clamp(value, 0, limit) * 100) / 100;
    return [round(x, this.image.width), round(y, this.image.height)];
  }

  startGesture(event) {
    if (!this.isEditable || event.button !== 0 || !event.isPrimary) return;
    this.viewport.focus({ preventScroll: true });
    this.viewport.setPointerCapture(event.pointerId);
    const start = this.getScreenPosition(event);
    this.gesture = { start, latest: start, index: this.findVertex(start), isDrag: false };
  }

  updateGesture(event) {
    const [gesture, screen] = [this.gesture, this.getScreenPosition(event)];
    if (!gesture || !event.isPrimary) {
      this.viewport.style.cursor = this.findVertex(screen) < 0 ? "crosshair" : "pointer";
      return;
    }
    const distance = Math.hypot(screen[0] - gesture.start[0], screen[1] - gesture.start[1]);
    gesture.isDrag ||= distance > DRAG_THRESHOLD;
    if (!gesture.isDrag) return;
    if (gesture.index < 0) {
      this.camera.x += screen[0] - gesture.latest[0];
      this.camera.y += screen[1] - gesture.latest[1];
      this.isFitted = false;
    } else {
      const vertex = this.clampToImage(this.convertToImage(screen));
      gesture.changes = { [this.tool]: this.annotation[this.tool].with(gesture.index, vertex) };
    }
    gesture.latest = screen;
    this.redraw();
  }

  finishGesture() {
    const [gesture, vertices] = [this.gesture, this.annotation[this.tool]];
    this.gesture = null;
    if (gesture?.changes) return this.commit(gesture.changes);
    if (!gesture || gesture.isDrag || this.isHidden) return;
    if (gesture.index >= 0) return this.commit({ [this.tool]: vertices.toSpliced(gesture.index, 1) });
    const [x, y] = this.convertToImage(gesture.start);
    const isInImage = x >= 0 && y >= 0 && x <= this.image.width && y <= this.image.height;
    // A region's vertex snaps to the image's edge, so that the region can reach it.
    if (isInImage || this.tool === "region") {
      this.commit({ [this.tool]: [...vertices, this.clampToImage([x, y])] });
    }
  }

  cancelGesture() {
    this.gesture = null;
    this.redraw();
  }

  // The camera.

  get fittedZoom() {
    const { clientWidth, clientHeight } = this.viewport;
    return 0.97 * Math.min(clientWidth / this.image.width, clientHeight / this.image.height);
  }

  fit() {
    this.isFitted = true;
    if (this.image) {
      const zoom = this.fittedZoom;
      const x = (this.viewport.clientWidth - this.image.width * zoom) / 2;
      const y = (this.viewport.clientHeight - this.image.height * zoom) / 2;
      this.camera = { x, y, zoom };
    }
    this.redraw();
  }

  zoomBy(factor, screen) {
    const [x, y] = this.convertToImage(screen);
    const zoom = Math.min(this.camera.zoom * factor, MAX_ZOOM);
    if (zoom <= this.fittedZoom) return this.fit();
    this.camera = { x: screen[0] - x * zoom, y: screen[1] - y * zoom, zoom };
    this.isFitted = false;
    this.redraw();
  }

  handleWheel(event) {
    // Until the viewport has the focus, the wheel scrolls the notebook. A pinch sets ctrlKey.
    if (!this.image || !(event.ctrlKey || this.viewport.matches(":focus"))) return;
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    this.zoomBy(Math.exp(-clamp(pixels, -200, 200) / 400), this.getScreenPosition(event));
  }

  // Rendering.

  updateControls() {
    const { points, region } = this.annotation;
    const isNavigable = Boolean(this.names) && !this.isLoading;
    const conditions = {
      undo: this.undoStack.length,
      redo: this.redoStack.length,
      clear: this.annotation[this.tool].length,
      revert: this.image?.confirmed && this.statuses[this.index] !== "confirmed",
    };
    const pressed = { points: this.tool === "points", region: this.tool === "region", hide: this.isHidden };
    for (const button of this.root.querySelectorAll("button")) {
      const { name } = button;
      button.disabled = !this.isEditable || (name in conditions && !conditions[name]);
      if (name in pressed) button.setAttribute("aria-pressed", pressed[name]);
    }
    this.find("[name=previous]").disabled = !isNavigable || this.index === 0;
    this.find("[name=next]").disabled = !isNavigable || this.index === this.names.length - 1;
    const select = this.find("select");
    select.disabled = !isNavigable;
    if (!this.names) return;

    for (const [index, name] of this.names.entries()) {
      const option = select.options[index] ?? select.appendChild(new Option());
      const text = `${STATUS_MARKS[this.statuses[index]]} ${name}`;
      if (option.textContent !== text) option.textContent = text;
    }
    select.selectedIndex = this.index;
    const confirmedCount = this.statuses.filter((status) => status === "confirmed").length;
    this.find(".progress").textContent = `${confirmedCount} of ${this.names.length} confirmed`;

    let summary = `${points.length} ${points.length === 1 ? "point" : "points"}`;
    if (region.length >= 3) {
      summary += `, ${points.filter((point) => isInsidePolygon(point, region)).length} in the region`;
    }
    let state = STATUS_LABELS[this.statuses[this.index]];
    if (this.hasUnsavedChanges) state = "NOT SAVED";
    if (this.pendingSaves) state = "saving…";
    const text = this.image ? `${summary}: ${state}` : "";
    this.find(".status").textContent = this.isLoading ? "Waiting for the kernel…" : text;
  }

  redraw() {
    this.frameRequest ||= requestAnimationFrame(() => {
      this.frameRequest = 0;
      this.drawFrame();
    });
  }

  drawFrame() {
    const ratio = devicePixelRatio;
    const [width, height] = [this.viewport.clientWidth * ratio, this.viewport.clientHeight * ratio];
    Object.assign(this.canvas, { width, height }); // this clears it too
    if (!this.image) return;
    const { x, y, zoom } = this.camera;
    const { points, region } = { ...this.annotation, ...this.gesture?.changes };
    const hasRegion = region.length >= 3;
    // The browser's compositor moves and scales the image. Only the markers are drawn here.
    for (const element of this.root.querySelectorAll("img")) {
      element.style.width = `${this.image.width}px`;
      element.style.height = `${this.image.height}px`;
      element.style.transform = `translate(${x}px, ${y}px) scale(${zoom})`;
    }
    this.find(".mask").style.visibility = hasRegion || this.isHidden ? "hidden" : "";
    if (this.isHidden) return;

    const context = this.canvas.getContext("2d");
    const project = (point) => [(point[0] * zoom + x) * ratio, (point[1] * zoom + y) * ratio];
    const outline = new Path2D();
    for (const vertex of region) outline.lineTo(...project(vertex));
    outline.closePath();
    if (hasRegion) {
      const exterior = new Path2D(outline);
      exterior.rect(0, 0, width, height);
      context.fillStyle = "rgb(0 0 0 / 45%)";
      context.fill(exterior, "evenodd");
    }
    Object.assign(context, { strokeStyle: COLORS.region, lineWidth: 2 * ratio });
    context.stroke(outline);

    const drawMarkers = (vertices, color) => {
      const marker = createMarker(color, ratio);
      for (const vertex of vertices) {
        const [left, top] = project(vertex).map((value) => Math.round(value - marker.width / 2));
        const isVisible = left < width && top < height && Math.min(left, top) > -marker.width;
        if (isVisible) context.drawImage(marker, left, top);
      }
    };
    const groups = Object.groupBy(points, (point) =>
      !hasRegion || isInsidePolygon(point, region) ? "points" : "outside",
    );
    for (const [name, vertices] of Object.entries(groups)) drawMarkers(vertices, COLORS[name]);
    if (this.tool === "region") drawMarkers(region, COLORS.region);
  }
}

export default {
  render({ model, el }) {
    const annotator = new Annotator(model, el.appendChild(document.createElement("div")));
    return () => annotator.dispose();
  },
};
