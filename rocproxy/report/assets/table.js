// A table that sorts and searches, and shows a page of rows at a time.

const FIRST_ROWS = 12;
const MORE_ROWS = 200;

/**
 * A column has a `key` and a `title`. It holds numbers, written by `format`, unless it is `text`,
 * or a `name`: the number of a text. `bar` draws each value against the largest. A column with no
 * value in any row is left out, and so is an `optional` one that has only zeros. A column `opens`
 * to the list of names under that key. `action` returns a button for a row.
 */
class Table {
  constructor(names, { rows, omitted }, columns, { search, action } = {}) {
    Object.assign(this, { names, omitted, action, rows: [...rows], limit: FIRST_ROWS });
    const isShown = ({ key, always, optional }) => always || rows.some((row) => (optional ? row[key] : row[key] != null));
    this.columns = columns.filter(isShown);
    this.largest = (key) => rows.reduce((most, row) => Math.max(most, row[key]), 0);
    this.body = element("tbody");
    this.footer = element("footer");
    this.headings = this.columns.map((column) => this.heading(column));
    const head = element("thead", {}, element("tr", {}, this.headings, action && element("td")));
    this.node = element(
      "div.card.table",
      {},
      search && element("div.toolbar", {}, searchBox(search, (text) => this.search(text))),
      element("div.scroll", {}, element("table", {}, head, this.body)),
      this.footer,
    );
    this.render();
  }

  heading(column) {
    const cell = element(`th.${cellClass(column)}`, { scope: "col" });
    cell.append(button(column.title, () => this.sort(column, cell)));
    return cell;
  }

  sort({ key, name, text }, cell) {
    const before = cell.ariaSort;
    const rising = before ? before === "descending" : Boolean(name || text);
    for (const heading of this.headings) heading.ariaSort = null;
    cell.ariaSort = rising ? "ascending" : "descending";
    const value = (row) => (name ? this.names.full[row[key]] : row[key]);
    const order = (a, b) => ((a > b) - (a < b)) * (rising ? 1 : -1);
    this.rows.sort((a, b) => (a[key] === null) - (b[key] === null) || order(value(a), value(b)));
    this.render();
  }

  search(text) {
    this.matches = text && this.names.matching(text);
    this.render();
  }

  render() {
    const keys = this.columns.filter((column) => column.name).map((column) => column.key);
    const found = this.rows.filter((row) => !this.matches || keys.some((key) => this.matches[row[key]]));
    const shown = found.slice(0, this.limit);
    const scales = this.columns.map((column) => column.bar && this.largest(column.key));
    const line = (row) => [
      ...this.columns.map((column, at) => this.cell(column, row, scales[at])),
      this.action && element("td.action", {}, this.action(row)),
    ];
    fill(this.body, shown.map((row) => element("tr", {}, line(row))));
    const more = () => {
      this.limit += MORE_ROWS;
      this.render();
    };
    fill(
      this.footer,
      !found.length && "No match.",
      shown.length < found.length && [`${count(shown.length)} of ${count(found.length)}`, button("Show more", more)],
      this.omitted && `The ${count(this.omitted)} smallest are left out, also of searches. rocproxy summary --json has all.`,
    );
  }

  cell(column, row, largest) {
    const value = row[column.key];
    const cell = element(`td.${cellClass(column)}`, { "data-title": column.title });
    if (value === null) cell.append(element("span.muted", {}, column.missing ?? "–"));
    else if (column.name) cell.append(this.name(value, column.swatch));
    else if (column.opens) cell.append(this.list(count(value), row[column.opens]));
    else cell.append(column.text ? value : (column.format ?? count)(value));
    if (largest && value !== null) {
      const bar = element("i");
      bar.style.width = percent(value / largest);
      cell.append(element("span.bar", {}, bar));
    }
    return cell;
  }

  /** Returns a label that opens to a list of names. The list is made only then. */
  list(label, ids) {
    const list = element("ol");
    const item = (id) => element("li", {}, id === null ? "no symbol was seen" : this.name(id, true));
    const ontoggle = () => list.hasChildNodes() || fill(list, ids.map(item));
    return element("details.whole", { ontoggle }, element("summary", { title: "Show them" }, label), list);
  }

  name(id, withSwatch) {
    return expandableName(this.names, id, withSwatch && this.names.swatch(id));
  }
}

function cellClass(column) {
  return column.name ? "name" : column.prose ? "text.prose" : column.text ? "text" : "number";
}

/** Returns a name that, if it had to be shortened, opens to its whole text. */
function expandableName(names, id, prefix) {
  if (!(id in names.shortened)) return element("span", {}, prefix, names.full[id]);
  const summary = element("summary", { title: "Show the whole name" }, prefix, names.short(id));
  return element("details.whole", {}, summary, element("div", {}, names.full[id]));
}
