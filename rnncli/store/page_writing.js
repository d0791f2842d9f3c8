// Drawing one sample, with the rules of sampling/well_formed.py. A page has no list of words.

const LONGEST_LINE = 500, LONGEST_RECORD = 5000, DEEPEST = 8, MOST_GAIN = 4;
const WIDE_STOP = /[。！？]["'”’»」』）)\]]*$/u;
const STOP = /((?<!\b[A-Z][a-z]?|\bMrs)\.|[!?।؟])["'”’»」』）)\]]*$/u;

// The marks that are open after one more character, and whether that character keeps the rules.
function marksAfter(habits, opened, text, character) {
  const pair = habits.pairs[character], last = text.at(-1) ?? "\n";
  const mindsSpaces = character === '"' && habits.hasSentences;
  if (opened.length && habits.pairs[opened.at(-1)].closing === character) {
    return [opened.slice(0, -1), !(mindsSpaces && /\s/.test(last))];
  }
  if (pair) {
    const mayNest = "([{".includes(character) || !opened.includes(character);
    return [opened + character, mayNest && opened.length < DEEPEST && !(mindsSpaces && /[^\s\-—([:]/.test(last))];
  }
  if (character !== "\n") return [opened, !Object.values(habits.pairs).some((p) => p.closing === character)];
  const ended = last === "\n" ? ["line", "paragraph"] : ["line"];
  const kept = [...opened].filter((mark) => !ended.includes(habits.pairs[mark].scope)).join("");
  return [kept, kept === opened];
}

// The probability that a record ends with this line, as in nn/record_end.py.
function recordEnds(w, a, line) {
  const z = a.reduce((sum, value, n) => sum + w[n] * value, w[Math.min(a.length + line, w.length - 1)]);
  return 1 / (1 + Math.exp(-z));
}

// Yields each new character. `states` have read the seed, under the label and without it.
function* drawSample(network, model, states, seed, { temperature, length }) {
  const { habits } = model, w = model.recordEnd && decoded(model.recordEnd, Float32Array);
  const topP = temperature === model.temperature ? model.topP : null;
  const enough = length || network.lines ? Infinity : w ? 0.8 * LONGEST_RECORD : model.shortest;
  const room = length || (network.lines ? LONGEST_LINE : w ? LONGEST_RECORD : model.longest), luck = Math.random();
  let text = "", opened = "", survival = 1;
  for (const character of seed) [[opened], text] = [marksAfter(habits, opened, text, character), text + character];

  for (let t = 0; t < room; t++) {
    const left = network.tokens.map((token, id) => {
      const [after, isFine] = marksAfter(habits, opened, text, token);
      return isFine && id !== UNK && !(network.lines && id === LINE_END && !text) ? after.length : Infinity;
    });
    const closesNow = opened && !length && !network.lines && t > room / 2 && [STOP, WIDE_STOP].some((stop) => stop.test(text.slice(-8)));
    const most = Math.max(left.reduce((a, b) => Math.min(a, b)), closesNow ? 0 : room - t - 1);
    const y_hat = guided(states[0].y_hat, states.at(-1).y_hat, model.guidance);
    const id = draw(y_hat, temperature, topP, (id) => left[id] <= most), character = network.tokens[id];
    const canEnd = !opened && /\S/.test(text.at(-1) ?? "");
    if (id === LINE_END && network.lines) return;
    if (id === LINE_END && w && !length) {
      survival *= 1 - recordEnds(w, states[0].layers.at(-1).a, text.split("\n").length - 1);
      if (survival < luck && canEnd) return;
    }
    if (t >= enough && canEnd && /\s/.test(character)) {
      if (habits.hasSentences && STOP.test(text.slice(-8))) return;
      if (id === LINE_END && (!habits.hasSentences || t >= 2 * enough)) return;
    }
    [[opened], text] = [marksAfter(habits, opened, text, character), text + character];
    yield character;
    if (t >= enough && habits.hasSentences && !opened && WIDE_STOP.test(text.slice(-8))) return;
    states = states.map((state) => network.read(state, id));
  }
}

// The probabilities with a label, moved away from those without it, as in sampling/guidance.py.
function guided(labelled, plain, w) {
  const log = (p) => Math.log(p + 1e-300);
  const logit = (p, q) => Math.min(log(p) + w * (log(p) - log(q)), log(q) + MOST_GAIN);
  return w ? softmax(labelled.map((p, id) => logit(p, plain[id]))) : labelled;
}

// An allowed token at random, after the temperature and any top-p.
function draw(y_hat, temperature, topP, isAllowed) {
  const log_p = y_hat.map((p, id) => (isAllowed(id) ? Math.log(p + 1e-300) : -Infinity));
  const weights = softmax(log_p.map((number) => number / Math.max(temperature, 1e-6)));
  let total = 0;
  const ids = [...weights.keys()].sort((a, b) => weights[b] - weights[a]);
  const kept = ids.filter((id) => weights[id] > 0 && total < (topP ?? 2) && (total += weights[id]));
  let rest = Math.random() * total;
  return kept.find((id) => (rest -= weights[id]) < 0) ?? kept[0];
}
