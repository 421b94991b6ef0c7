/** How many removals are remembered, so that a late HTTP answer cannot bring a removed row back. */
const TOMBSTONES = 2000;

/**
 * Holds rows of one kind by id, and in sorted groups by owner. Of two versions, the higher `rev` wins.
 * @template {{ id: string, rev: number }} Row
 */
export class Table {
  /** @type {Map<string, Row>} */
  #rows = new Map();
  /** @type {Map<string | null, { members: Map<string, Row>, sorted?: Row[] }>} */
  #groups = new Map();
  /** @type {Map<string, number>} */
  #removed = new Map();
  #ownerOf;
  #order;

  /**
   * @param {(row: Row) => string | null} ownerOf
   * @param {(a: Row, b: Row) => number} order
   */
  constructor(ownerOf, order) {
    this.#ownerOf = ownerOf;
    this.#order = order;
  }

  get size() {
    return this.#rows.size;
  }

  /** @param {string | null | undefined} id */
  get(id) {
    return id ? this.#rows.get(id) : undefined;
  }

  all() {
    return [...this.#rows.values()];
  }

  /**
   * Returns an owner's rows in order. The array is cached until one of them changes.
   * @param {string | null} owner
   * @returns {readonly Row[]}
   */
  of(owner) {
    const group = this.#groups.get(owner);
    if (!group) return [];
    group.sorted ??= [...group.members.values()].sort(this.#order);
    return group.sorted;
  }

  /**
   * @param {Row} row
   * @returns {boolean} False if this version, or a newer one, was already known.
   */
  put(row) {
    const held = this.#rows.get(row.id);
    if ((held?.rev ?? this.#removed.get(row.id) ?? -1) >= row.rev) return false;
    const owner = this.#ownerOf(row);
    if (held && this.#ownerOf(held) !== owner) this.drop(row.id);
    this.#rows.set(row.id, row);
    const members = this.#groups.get(owner)?.members ?? new Map();
    this.#groups.set(owner, { members: members.set(row.id, row) });
    return true;
  }

  /**
   * @param {string} id
   * @param {number} rev
   * @returns {boolean} False if the row held is newer than its removal.
   */
  remove(id, rev) {
    if ((this.#rows.get(id)?.rev ?? -1) > rev) return false;
    this.drop(id);
    this.#removed.set(id, rev);
    const [oldest] = this.#removed.keys();
    if (oldest && this.#removed.size > TOMBSTONES) this.#removed.delete(oldest);
    return true;
  }

  /**
   * Evicts a row. Unlike `remove`, this lets the same version be stored again.
   * @param {string} id
   */
  drop(id) {
    const row = this.#rows.get(id);
    if (!row) return;
    this.#rows.delete(id);
    const owner = this.#ownerOf(row);
    const members = this.#groups.get(owner)?.members;
    members?.delete(id);
    if (members?.size) this.#groups.set(owner, { members });
    else this.#groups.delete(owner);
  }

  clear() {
    this.#rows.clear();
    this.#groups.clear();
    this.#removed.clear();
  }
}
