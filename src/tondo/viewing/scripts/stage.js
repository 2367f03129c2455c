// Draws layers when something changes, and with less detail while the view moves if frames are slow.
import { THREE } from "nicegui-scene";
import { layerFrom } from "./layers.js";

const SLOW_FRAME = 60, QUICK_FRAME = 25, REST = 200; // milliseconds
const LEAST_DETAIL = 0.005, LEAST_SHARPNESS = 0.35, MOST_PIXELS = 4e6, OPEN = 1e30;
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const nearest = (ray, points) => points.filter(Boolean).sort((a, b) => a.distanceTo(ray.origin) - b.distanceTo(ray.origin))[0];

export class Stage {
  layers = new Map();
  camera = new THREE.PerspectiveCamera();
  target = new THREE.Vector3();
  field = 35;
  veiled = null; // the name of a layer that is not drawn
  uniforms = {
    canvasSize: { value: new THREE.Vector2() },
    pixelRatio: { value: 1 },
    near: { value: 0 },
    focus: { value: 1 },
    cropLow: { value: new THREE.Vector3(-OPEN, -OPEN, -OPEN) },
    cropHigh: { value: new THREE.Vector3(OPEN, OPEN, OPEN) },
  };
  #scene = new THREE.Scene();
  #wanted = new Map();
  #loading = 0;
  #detail = 1;
  #movedAt = -Infinity;
  #sketch = false; // a large model is first drawn roughly, since the card may be slow
  #stale = false;
  #drawing = false;
  #refining = false;

  // `onFrame` is called for each picture drawn.
  constructor(element, onFrame) {
    Object.assign(this, { element, onFrame });
    this.renderer = new THREE.WebGLRenderer({ alpha: true, powerPreference: "high-performance" });
    this.renderer.sortObjects = false;
    this.renderer.domElement.addEventListener("webglcontextrestored", () => this.redraw());
    element.prepend(this.renderer.domElement);
    this.resizes = new ResizeObserver(() => this.redraw());
    this.resizes.observe(element);
  }

  // Replaces the layer `name` once the promised bytes have come, or removes it if there are none.
  async show(name, promised, fetchPart) {
    this.#wanted.set(name, promised);
    this.#loading++;
    this.#tell();
    try {
      const buffer = await promised, layer = buffer && (await layerFrom(buffer, this, fetchPart));
      if (this.#wanted.get(name) !== promised) return layer?.dispose();
      if (layer?.firstDetail < 0.1 && !this.layers.has(name)) [this.#detail, this.#sketch] = [layer.firstDetail, true];
      this.layers.get(name)?.object.removeFromParent();
      this.layers.get(name)?.dispose();
      this.layers.delete(name);
      if (layer) this.#scene.add(this.layers.set(name, layer).get(name).object);
      this.#scene.children.sort((a, b) => a.renderOrder - b.renderOrder);
    } finally {
      this.#loading--;
      this.redraw();
    }
  }

  crop(box) {
    this.uniforms.cropLow.value.fromArray(box?.[0] ?? [-OPEN, -OPEN, -OPEN]);
    this.uniforms.cropHigh.value.fromArray(box?.[1] ?? [OPEN, OPEN, OPEN]);
  }

  // The pixel of a point, from the element's top left, or null if it is behind the camera.
  project(point) {
    const seen = new THREE.Vector3(...point).applyMatrix4(this.camera.matrixWorldInverse);
    if (seen.z >= 0) return null;
    const { x, y } = seen.applyMatrix4(this.camera.projectionMatrix);
    return [((1 + x) * this.element.clientWidth) / 2, ((1 - y) * this.element.clientHeight) / 2];
  }

  // The nearest point of any layer that a pixel shows, if there is one.
  pointAt(x, y) {
    const ray = this.#rayAt(x, y);
    return nearest(ray, [...this.layers.values()].map(({ hit }) => hit?.(ray, this.#pixelAngle)));
  }

  // The same, on the full model where a coarser level of it is drawn.
  async exactPointAt(x, y) {
    const ray = this.#rayAt(x, y);
    return nearest(ray, await Promise.all([...this.layers.values()].map(({ hit, exactHit }) => (exactHit ?? hit)?.(ray, this.#pixelAngle))));
  }

  #rayAt(x, y) {
    const { clientWidth: width, clientHeight: height } = this.element, caster = new THREE.Raycaster();
    caster.setFromCamera(new THREE.Vector2((2 * x) / width - 1, 1 - (2 * y) / height), this.camera);
    return caster.ray;
  }

  // How finely a point was picked: the size of a pixel there, or the model's own grain if that is coarser.
  grainAt(point) {
    const grains = [...this.layers.values()].map(({ grain }) => grain ?? 0);
    return Math.max(this.#pixelAngle * point.distanceTo(this.camera.position), ...grains);
  }

  get #pixelAngle() {
    return 2 / this.camera.projectionMatrix.elements[5] / this.element.clientHeight;
  }

  redraw({ moving = false } = {}) {
    if (moving) this.#movedAt = performance.now();
    this.#stale = true;
    this.#aim();
    if (!this.#drawing && this.renderer) this.#drawAll();
  }

  dispose() {
    this.resizes.disconnect();
    this.#wanted.clear();
    this.layers.forEach((layer) => layer.dispose());
    this.layers.clear();
    this.renderer.dispose();
    this.renderer = null;
  }

  #tell() {
    const resting = this.layers.size ? "ready" : "empty";
    const state = this.#loading ? "loading" : this.#drawing ? "drawing" : this.#refining ? "refining" : resting;
    this.element.dataset.state = state;
    this.element.ariaBusy = String(state === "loading");
  }

  #aim() {
    const { camera, uniforms, element } = this, focus = camera.position.distanceTo(this.target) || 1;
    const aspect = (element.clientWidth || 1) / (element.clientHeight || 1);
    const fov = (Math.atan(Math.tan((this.field * Math.PI) / 360) / Math.min(aspect, 1)) * 360) / Math.PI;
    Object.assign(camera, { aspect, fov, near: focus / 200, far: focus * 1e4 });
    [uniforms.near.value, uniforms.focus.value] = [camera.near, focus];
    camera.updateProjectionMatrix();
    camera.updateMatrixWorld();
  }

  async #drawAll() {
    this.#drawing = true;
    this.#tell();
    for (let rough = false; this.renderer && (this.#stale || rough); ) {
      await new Promise(requestAnimationFrame);
      const started = performance.now(), moving = this.#sketch || started - this.#movedAt < REST;
      if (moving && !this.#stale) continue;
      [this.#stale, rough] = [false, moving];
      const detail = moving ? this.#detail : 1, sketch = this.#sketch;
      await this.#draw(detail, moving);
      if (sketch) [this.#sketch, this.#movedAt] = [false, performance.now()];
      const took = performance.now() - started;
      if (took > SLOW_FRAME) this.#detail = Math.max(LEAST_DETAIL, Math.min(this.#detail, (detail * SLOW_FRAME) / took));
      else if (took < QUICK_FRAME) this.#detail = Math.min(1, 1.2 * this.#detail);
    }
    this.#drawing = false;
    this.#refine();
    this.#tell();
  }

  // Once the view rests, layers with levels of detail fetch what suits it. They give up if it moves.
  async #refine() {
    const layers = [...this.layers.values()].filter(({ refine }) => refine);
    if (this.#refining || !layers.length) return;
    this.#refining = true;
    const view = () => String([this.camera.matrixWorld.elements, this.camera.projectionMatrix.elements, [...this.layers.values()].map(({ object }) => object.id)]);
    const before = view(), still = () => view() === before;
    const changed = await Promise.all(layers.map((layer) => layer.refine(still)));
    this.#refining = false;
    if (changed.includes(true)) this.redraw();
    else if (!still() && !this.#drawing) this.#refine();
    this.#tell();
  }

  async #draw(detail, moving) {
    this.layers.forEach(({ object }, name) => (object.visible = name !== this.veiled));
    await Promise.all([...this.layers.values()].map((layer) => layer.prepare?.(Math.min(1, 2 * detail), moving)));
    const { renderer, uniforms } = this, { clientWidth: width, clientHeight: height } = this.element;
    if (!renderer || !width || !height) return;
    // Edges are smoothed by drawing more pixels, which Gaussians do not need.
    const soft = [...this.layers.values()].some((layer) => layer.soft && layer.object.visible);
    const sharpness = Math.max(Math.sqrt(detail), LEAST_SHARPNESS);
    const ratio = Math.min(Math.max(devicePixelRatio, soft ? 1 : 2), Math.sqrt(MOST_PIXELS / width / height)) * sharpness;
    const size = new THREE.Vector2(width, height).multiplyScalar(ratio).ceil();
    if (!size.equals(uniforms.canvasSize.value)) renderer.setSize(size.x, size.y, false);
    [uniforms.canvasSize.value, uniforms.pixelRatio.value] = [size, ratio];
    renderer.render(this.#scene, this.camera);
    this.onFrame();
    // Waiting for the card keeps frames from queueing up, and tells how long one takes.
    const gl = renderer.getContext(), fence = gl.fenceSync(gl.SYNC_GPU_COMMANDS_COMPLETE, 0);
    gl.flush();
    while (fence && gl.getSyncParameter(fence, gl.SYNC_STATUS) === gl.UNSIGNALED) await pause(2);
    gl.deleteSync(fence);
  }
}
