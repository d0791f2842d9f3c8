// The network, one step at a time. The equations and their symbols are those of rnncli/nn.
"use strict";

const UNK = 0, LINE_END = 1, NO_TOKEN = -1;
const MU = 0.5; // how much of its context Jordan's network keeps

function decoded(base64, Type) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return new Type(bytes.buffer);
}

// A list of vectors, each stored as small whole numbers with a scale of its own.
class Matrix {
  constructor({ bits, length, codes, scales }) {
    this.bits = bits;
    this.length = length;
    this.codes = decoded(codes, bits === 4 ? Uint8Array : Int8Array);
    this.scales = decoded(scales, Float32Array);
  }

  // W x, where the vectors are the rows of W.
  times(x) {
    const { codes, scales, length } = this, y = new Float32Array(scales.length);
    for (let i = 0; i < y.length; i++) {
      let sum = 0;
      for (let j = 0, at = i * length; j < length; j++) sum += codes[at + j] * x[j];
      y[i] = scales[i] * sum;
    }
    return y;
  }

  // Add vector number i to the first numbers of x. In 4 bits, a byte holds two codes plus 8.
  addTo(x, i) {
    const { codes, length } = this, scale = this.scales[i], bytes = Math.ceil(length / 2);
    for (let j = 0; j < length; j++) {
      const code = this.bits === 8
        ? codes[i * length + j]
        : ((codes[i * bytes + (j >> 1)] >> (4 * (j & 1))) & 15) - 8;
      x[j] += scale * code;
    }
    return x;
  }
}

const sigmoid = (z) => 1 / (1 + Math.exp(-z));
const plus = (u, v) => u.map((number, j) => number + v[j]);

// Cut z into one part for each gate.
function chunk(z, count) {
  const H = z.length / count;
  return Array.from({ length: count }, (_, n) => z.subarray(n * H, (n + 1) * H));
}

function softmax(z) {
  const highest = z.reduce((a, b) => Math.max(a, b));
  const terms = Float64Array.from(z, (logit) => Math.exp(logit - highest));
  const total = terms.reduce((a, b) => a + b);
  return terms.map((term) => term / total);
}

// Each cell takes z_x = W_ax x<t> + b_a and the state before the step, and gives the new state.
const CELLS = {
  elman({ W_aa }, z_x, { a }) {
    return { a: plus(W_aa.times(a), z_x).map(Math.tanh) };
  },

  lstm({ W_aa }, z_x, before) {
    const [z_i, z_f, z_g, z_o] = chunk(plus(W_aa.times(before.a), z_x), 4);
    const i = z_i.map(sigmoid), f = z_f.map(sigmoid), g = z_g.map(Math.tanh), o = z_o.map(sigmoid);
    const c = before.c.map((c_prev, j) => f[j] * c_prev + i[j] * g[j]);
    return { a: c.map((c_t, j) => o[j] * Math.tanh(c_t)), c };
  },

  gru({ W_aa, b_an }, z_x, { a }) {
    const [x_r, x_z, x_n] = chunk(z_x, 3), [a_r, a_z, a_n] = chunk(W_aa.times(a), 3);
    const r = plus(x_r, a_r).map(sigmoid), z = plus(x_z, a_z).map(sigmoid);
    const n = x_n.map((x, j) => Math.tanh(x + r[j] * (a_n[j] + b_an[j])));
    return { a: a.map((a_prev, j) => (1 - z[j]) * n[j] + z[j] * a_prev) };
  },

  jordan({ W_aa, predict }, z_x, { s }) {
    const a = plus(W_aa.times(s), z_x).map(Math.tanh), y_hat = predict(a);
    return { a, s: s.map((s_t, k) => MU * s_t + y_hat[k]) };
  },
};

// A hash table of the n-grams. Each is a row of token ids, from its last token to its first.
class Ngrams {
  constructor(table, longest) {
    this.table = table;
    this.longest = longest;
    this.slots = new Int32Array(2 * (table.length / longest) + 1); // columns of E_ngrams, or 0
    for (let at = 0, column = 1; at < table.length; at += longest, column++) {
      this.slots[this.slotOf(table.subarray(at, at + longest))] ||= column;
    }
  }

  slotOf(ids) {
    const { table, longest, slots } = this;
    let hash = 0;
    for (const id of ids) hash = Math.imul(hash ^ (hash >>> 15) ^ id, 0x9e3779b1);
    const holds = (column) => ids.every((id, k) => id === table[(column - 1) * longest + k]);
    let slot = (hash >>> 0) % slots.length;
    while (slots[slot] && !holds(slots[slot])) slot = (slot + 1) % slots.length;
    return slot;
  }

  // The columns of the n-grams that end at the newest of the recent tokens. 0 is a zero vector.
  find(recent) {
    const ids = new Int32Array(this.longest).fill(NO_TOKEN);
    ids[0] = recent[0];
    return recent.slice(1).map((id, k) => {
      ids[k + 1] = id;
      return this.slots[this.slotOf(ids)];
    });
  }
}

class Network {
  constructor({ config, tokens, lines, weights, ngrams, idBytes }) {
    Object.assign(this, { config, tokens, lines });
    this.index = new Map(tokens.map((token, id) => [token, id]));
    const W = (this.W = {});
    for (const [name, stored] of Object.entries(weights)) {
      W[name] = stored.codes === undefined ? decoded(stored, Float32Array) : new Matrix(stored);
    }
    const predict = (a) => softmax(plus((config.tied ? W.E : W.W_ya).times(a), W.b_y));
    this.predict = predict;
    this.layers = Array.from({ length: config.layers }, (_, n) => {
      const of = (name) => W[n ? `layer${n + 1}.${name}` : name];
      return { W_ax: of("W_ax"), W_aa: of("W_aa"), b_a: of("b_a"), b_an: of("b_an"), a0: of("a0"), predict };
    });
    const Ids = { 1: Int8Array, 2: Int16Array, 4: Int32Array }[idBytes];
    this.ngrams = ngrams && new Ngrams(decoded(ngrams, Ids), config.ngrams);
  }

  idOf(character) {
    return this.index.get(character) ?? UNK;
  }

  // The state after the line end that comes before every text. `style` is a label's number, or 0.
  start(style) {
    const zeros = (count) => new Float32Array(count), { hidden, outputs } = this.config;
    const layers = this.layers.map(({ a0 }) => ({ a: a0 ?? zeros(hidden), c: zeros(hidden), s: zeros(outputs) }));
    return this.step({ layers, recent: [], style }, LINE_END);
  }

  // The state after one more token. Its y_hat has the probability of each token that may follow.
  read(state, id) {
    return this.lines && id === LINE_END ? this.start(state.style) : this.step(state, id);
  }

  step(state, id) {
    const { config, W } = this, recent = [id, ...state.recent].slice(0, config.ngrams);
    let x = config.embedding ? W.E.addTo(new Float32Array(config.embedding), id) : null;
    if (this.ngrams) for (const column of this.ngrams.find(recent)) W.E_ngrams.addTo(x, column);
    if (state.style) W.E_styles.addTo(x, state.style);
    const layers = this.layers.map((layer, n) => {
      // For a one-hot x, W_ax x is just that token's column.
      const z_x = x ? plus(layer.W_ax.times(x), layer.b_a) : layer.W_ax.addTo(layer.b_a.slice(), id);
      const after = CELLS[config.cell](layer, z_x, state.layers[n]);
      x = after.a;
      return after;
    });
    return { layers, recent, style: state.style, y_hat: this.predict(x) };
  }
}

// The hash by which a line model knows the lines that it was trained on.
function crc32(text) {
  let crc = ~0;
  for (const byte of new TextEncoder().encode(text)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}
