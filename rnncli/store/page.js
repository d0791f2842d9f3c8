// The page's two halves: writing with the network, and showing what it thinks of a typed text.

const PATIENCE = 300; // lines in a row that are not new, after which it gives up
const GUESSES = 5, COLOURS = 7;
const NAMES = { "\n": "↵", " ": "␣", "\t": "→" };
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

// The seed as it is read. A letter that the model has only in the other case is put in that case.
function seedOf(text) {
  const knows = (character) => network.idOf(character) !== UNK;
  const characters = charactersOf(knows(" ") ? text : text.trim());
  return characters.map((c) => [c, c.toLowerCase(), c.toUpperCase()].find(knows) ?? c);
}

function* writeSamples() {
  const seed = seedOf(element("seed").value), seen = new Set(), samples = element("samples");
  const [temperature, count, length] = ["temperature", "count", "length"].map((id) => element(id).valueAsNumber);
  const onlyNew = lineFilter.length > 0 && element("novel").checked;
  samples.replaceChildren();
  setWriting(true, "");
  // Under a label, guidance needs a second state, which reads the same text without the label.
  let opening = (style() ? [style(), 0] : [0]).map((n) => network.start(n)), rejected = 0;
  for (const c of seed) yield (opening = opening.map((state) => network.read(state, network.idOf(c))));

  while (samples.children.length < count && rejected < PATIENCE) {
    const text = document.createTextNode(seed.join("")), item = made("li", "");
    item.append(text);
    if (!network.lines) samples.append(item); // a line is shown only once it is whole and new
    for (const c of drawSample(network, model, opening, seed, { temperature, length })) yield text.appendData(c);
    const line = text.data.replace(/[ \t]+$/, "");
    const isOld = onlyNew && (seen.has(line) || mayBeKnown(line));
    if (!isOld) samples.append(item);
    seen.add(line);
    yield (rejected = isOld ? rejected + 1 : 0);
  }
  const unknown = [...new Set(seed.filter((character) => network.idOf(character) === UNK))];
  const advice = "Move the temperature towards wild, or untick the box.";
  if (rejected) setWriting(false, `It keeps writing lines that it knows already. ${advice}`);
  else setWriting(false, unknown.length ? `The model does not know ${unknown.join(" ")}.` : "Done.");
}

function setWriting(isWriting, message) {
  const [shown, other] = (isWriting ? ["stop", "write"] : ["write", "stop"]).map(element);
  const hadFocus = document.activeElement === other;
  [shown.hidden, other.hidden] = [false, true];
  if (hadFocus) shown.focus();
  element("samples").setAttribute("aria-busy", isWriting);
  element("copy").disabled = !isWriting && !element("samples").children.length;
  element("status").textContent = message;
}

element("controls").addEventListener("submit", (event) => {
  event.preventDefault();
  writer.start(writeSamples());
});

element("stop").addEventListener("click", () => {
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

function showTemperature() {
  element("shown-temperature").textContent = element("temperature").valueAsNumber.toFixed(2);
}
element("temperature").addEventListener("input", showTemperature);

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
    const span = made("span", character, id === UNK ? "unknown" : `h${level}` + (id === LINE_END ? " end" : ""));
    const chance = `had a chance of ${(100 * probability).toPrecision(2)}%, which is a loss of ${loss.toFixed(2)}.`;
    span.title = `${NAMES[character] ?? character} ${id === UNK ? "is new to the network." : chance}`;
    span.dataset.probability = probability;
    view.append(span);
    yield read.push({ character, id, loss, state: network.read(before, id) });
  }
  showGuesses(characters.length);
  const known = read.filter(({ id }) => id !== UNK), sentences = [];
  const mean = known.reduce((total, { loss }) => total + loss, 0) / known.length;
  if (known.length) sentences.push(`The mean loss is ${mean.toFixed(2)}. The lower it is, the less the text surprised it.`);
  if (known.length < read.length) sentences.push("It has never seen the underlined characters, so they are left out.");
  element("mean").textContent = sentences.join(" ");
}

// The chance that the last of the first `count` characters had, and the likeliest ones after it.
function showGuesses(count) {
  const { y_hat } = read[count - 1]?.state ?? network.start(style());
  const ids = [...y_hat.keys()].filter((id) => id !== UNK).sort((a, b) => y_hat[b] - y_hat[a]);
  element("chance").textContent = element("coloured").children[count - 1]?.title ?? "";
  element("guesses").replaceChildren(
    ...ids.slice(0, GUESSES).map((id) => {
      const item = made("li", ""), token = network.tokens[id], bar = made("meter", "");
      bar.value = y_hat[id];
      item.append(made("b", NAMES[token] ?? token), bar, made("span", `${(100 * y_hat[id]).toFixed(1)}%`));
      return item;
    }),
  );
}

element("typed").addEventListener("input", () => scorer.start(scoreText()));
document.addEventListener("selectionchange", () => {
  const { value, selectionStart } = element("typed");
  const isTyping = document.activeElement === element("typed");
  if (isTyping && !scorer.job) showGuesses(charactersOf(value.slice(0, selectionStart)).length);
});
element("coloured").addEventListener("click", ({ target, currentTarget }) => {
  if (target !== currentTarget) showGuesses([...currentTarget.children].indexOf(target) + 1);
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
element("temperature").value = model.temperature;
showTemperature();
writer.start(writeSamples());
// After Back, the browser puts the typed text in again only when the page is shown.
addEventListener("pageshow", () => setTimeout(() => scorer.start(scoreText())));
