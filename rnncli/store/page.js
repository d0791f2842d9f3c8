// The page's two halves: writing with the network, and showing what it thinks of a typed text.

const LONGEST_LINE = 500; // characters that a line model may write
const PATIENCE = 300; // lines in a row that are not new, after which it gives up
const GUESSES = 5, COLOURS = 7;
const BUSY_MS = 12; // after which the browser gets a turn

const element = (id) => document.getElementById(id);
const model = JSON.parse(element("model").textContent);
const network = new Network(model);
const lineFilter = decoded(model.lineFilter ?? "", Uint8Array); // a bit is set for each line of the corpus
const style = () => Math.max(0, element("label").selectedIndex);

function made(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// The characters that the network reads for a text, cleaned as in training.
function charactersOf(text) {
  return [...text.replaceAll("\ufeff", "").replaceAll("\xa0", " ").normalize("NFC")];
}

// Runs a generator in short turns, so that the page never freezes. A new job ends the last one.
class Runner {
  channel = new MessageChannel(); // unlike a timer, a message does not wait

  constructor() {
    this.channel.port1.onmessage = () => this.turn();
  }

  start(job) {
    if (!this.job) this.channel.port2.postMessage(null);
    this.job = job;
  }

  turn() {
    const end = performance.now() + BUSY_MS;
    while (this.job && performance.now() < end) if (this.job.next().done) this.job = null;
    if (this.job) this.channel.port2.postMessage(null);
  }
}

// Writing

const writer = new Runner();

function mayBeKnown(line) {
  const bit = crc32(line) % (8 * lineFilter.length);
  return (lineFilter[bit >> 3] >> (bit & 7)) & 1;
}

function* writeSamples() {
  const seed = charactersOf(element("seed").value), seen = new Set();
  const [temperature, count, length] = ["temperature", "count", "length"].map((id) => element(id).valueAsNumber);
  const onlyNew = lineFilter.length > 0 && element("novel").checked;
  element("samples").replaceChildren();
  setWriting(true, "");
  // Under a label, guidance needs a second state, which reads the same text without the label.
  const readAll = (states, id) => states.map((state) => network.read(state, id));
  let opening = (style() ? [style(), 0] : [0]).map((n) => network.start(n)), rejected = 0;
  for (const character of seed) yield (opening = readAll(opening, network.idOf(character)));

  while (element("samples").children.length < count && rejected < PATIENCE) {
    const text = document.createTextNode(seed.join("")), item = made("li", "");
    item.append(text);
    element("samples").append(item);
    for (let t = 0, states = opening; t < (network.lines ? LONGEST_LINE : length); t++) {
      const y_hat = guided(states[0].y_hat, states.at(-1).y_hat, model.guidance);
      const id = draw(y_hat, temperature, network.lines && !text.length ? [UNK, LINE_END] : [UNK]);
      if (network.lines && id === LINE_END) break;
      text.appendData(network.tokens[id]);
      yield (states = readAll(states, id));
    }
    const line = text.data.replace(/[ \t]+$/, "");
    const isOld = onlyNew && (seen.has(line) || mayBeKnown(line));
    if (isOld) item.remove();
    seen.add(line);
    yield (rejected = isOld ? rejected + 1 : 0);
  }
  const unknown = [...new Set(seed.filter((character) => network.idOf(character) === UNK))];
  if (rejected) setWriting(false, "It found no more that are new. Try a higher temperature.");
  else setWriting(false, unknown.length ? `The model does not know ${unknown.join(" ")}.` : "Done.");
}

function setWriting(isWriting, message) {
  element("write").textContent = isWriting ? "Stop" : "Write";
  element("samples").ariaBusy = isWriting;
  element("copy").disabled = !isWriting && !element("samples").children.length;
  element("status").textContent = message;
}

element("controls").addEventListener("submit", (event) => {
  event.preventDefault();
  if (element("samples").ariaBusy !== "true") return writer.start(writeSamples());
  writer.start([].values());
  setWriting(false, "Stopped.");
});

element("copy").addEventListener("click", async () => {
  const texts = [...element("samples").children].map((item) => item.textContent);
  try {
    await navigator.clipboard.writeText(texts.join(network.lines ? "\n" : "\n\n"));
    element("status").textContent = "Copied.";
  } catch {
    getSelection().selectAllChildren(element("samples"));
    element("status").textContent = "The text is selected. Copy it with your keyboard or the menu.";
  }
});

element("temperature").addEventListener("input", ({ target }) => {
  element("shown-temperature").value = target.valueAsNumber.toFixed(2);
});

// Scoring

const scorer = new Runner();
let read = []; // for each character so far: itself, its loss, and the state after it

// Score what has been typed. Only what follows the first change is read again.
function* scoreText() {
  const characters = charactersOf(element("typed").value), view = element("coloured");
  const start = network.start(style()), top = Math.max(1, Math.log(network.tokens.length));
  const firstChange = read.findIndex(({ character }, t) => character !== characters[t]);
  if (firstChange >= 0) read.length = firstChange;
  while (view.children.length > read.length) view.lastChild.remove();

  for (const character of characters.slice(read.length)) {
    const before = read.at(-1)?.state ?? start, id = network.idOf(character);
    const probability = before.y_hat[id], loss = -Math.log(probability);
    const level = Math.floor(Math.min(loss / top, 1) * (COLOURS - 1));
    const span = made("span", character, `h${level}` + (id === LINE_END ? " end" : ""));
    span.title = `probability ${probability.toPrecision(3)}, loss ${loss.toFixed(2)}`;
    span.dataset.probability = probability;
    view.append(span);
    yield read.push({ character, loss, state: network.read(before, id) });
  }
  showGuesses(characters.length);
  const mean = read.reduce((total, { loss }) => total + loss, 0) / read.length;
  element("mean").textContent = read.length ? `The mean loss is ${mean.toFixed(2)} nats a character.` : "";
}

// The likeliest characters after the first `count`.
function showGuesses(count) {
  const { y_hat } = read[count - 1]?.state ?? network.start(style());
  const ids = [...y_hat.keys()].filter((id) => id !== UNK).sort((a, b) => y_hat[b] - y_hat[a]);
  const names = { "\n": "↵", " ": "␣", "\t": "→" };
  element("guesses").replaceChildren(
    ...ids.slice(0, GUESSES).map((id) => {
      const item = made("li", ""), token = network.tokens[id], bar = made("meter", "");
      bar.value = y_hat[id];
      item.append(made("b", names[token] ?? token), bar, made("span", `${(100 * y_hat[id]).toFixed(1)}%`));
      return item;
    }),
  );
}

element("typed").addEventListener("input", () => scorer.start(scoreText()));
document.addEventListener("selectionchange", () => {
  const { value, selectionStart } = element("typed");
  if (!scorer.job) showGuesses(charactersOf(value.slice(0, selectionStart)).length);
});
element("label").addEventListener("change", () => {
  read = [];
  scorer.start(scoreText());
});

// What this model has a use for

element("label").append(...model.styles.map((name) => new Option(name)));
element("label").parentElement.hidden = !model.styles.length;
element("novel").parentElement.hidden = !lineFilter.length;
element("length").parentElement.hidden = network.lines;
element("count").value = network.lines ? 12 : 1;
element("samples").className = network.lines ? "lines" : "";
if (model.tokens.filter((token) => /\p{Script=Han}/u.test(token)).length > model.tokens.length / 2) {
  for (const id of ["seed", "samples", "typed", "coloured", "guesses"]) element(id).lang = "zh";
}
scorer.start(scoreText());
