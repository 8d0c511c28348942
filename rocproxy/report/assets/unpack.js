// Reads the blocks that packing.py writes.

/** Returns a block's `content`, with its packed tables as `tables`. */
async function unpack(id) {
  const text = atob(document.getElementById(`block-${id}`).textContent);
  const packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
  const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const end = bytes.indexOf(0);
  const { content, tables } = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  for (const table of Object.values(tables)) {
    for (const name in table) table[name] = new PackedColumn(table[name], bytes.subarray(end + 1));
  }
  return { ...content, tables };
}

class PackedColumn {
  constructor({ at, rows, known, width, first, bias, text }, bytes) {
    this.isText = text;
    this.first = first; // null unless the planes hold differences
    this.bias = bias;
    this.known = known;
    this.mask = known < rows ? bytes.subarray(at, (at += rows)) : null;
    this.planes = Array.from({ length: width }, () => bytes.subarray(at, (at += known)));
  }

  /** Returns every value of a column that has no nulls. They are exact up to 2^53. */
  numbers() {
    const values = new Float64Array(this.known).fill(Number(this.bias));
    this.planes.forEach((plane, byte) => {
      const weight = 256 ** byte;
      for (let row = 0; row < plane.length; row++) values[row] += plane[row] * weight;
    });
    if (this.first !== null) {
      let value = Number(this.first);
      for (let row = 0; row < values.length; row++) values[row] = value += values[row];
    }
    return values;
  }

  /** Returns one value with all of its 64 bits, as a signed BigInt, or null. */
  exact(row) {
    if (this.mask && !this.mask[row]) return null;
    const end = this.mask ? sumOfBytes(this.mask, 0, row + 1) : row + 1;
    const start = this.first === null ? end - 1 : 0;
    let value = BigInt(this.first ?? 0) + BigInt(this.bias) * BigInt(end - start);
    this.planes.forEach((plane, byte) => {
      value += BigInt(sumOfBytes(plane, start, end)) << BigInt(8 * byte);
    });
    return BigInt.asIntN(64, value);
  }
}

function sumOfBytes(bytes, start, end) {
  let total = 0;
  for (let at = start; at < end; at++) total += bytes[at];
  return total;
}

/** The texts of a report, which all other data refers to by number. */
class Names {
  constructor({ full, short, plain }) {
    Object.assign(this, { full, shortened: short, plain });
  }

  short(id) {
    return this.shortened[id] ?? this.full[id];
  }

  /** Returns a name's colour by number, or -1 for barriers and other packets with no kernel. */
  hue(id) {
    return id < this.plain ? -1 : (id - this.plain) % HUES;
  }

  /** Returns, for each name, whether it contains `text`, which is in lower case. */
  matching(text) {
    this.lowered ??= this.full.map((name) => name.toLowerCase());
    return Uint8Array.from(this.lowered, (name) => name.includes(text));
  }

  swatch(id) {
    const hue = id === null ? -1 : this.hue(id);
    return element(`i.swatch.${hue < 0 ? "plain" : `hue-${hue}`}`);
  }
}
