// The table's filter: words that a row must have, and conditions such as threads>=4.

const SIZES = { "": 1, k: 2 ** 10, m: 2 ** 20, g: 2 ** 30 };
const COUNTS = { "": 1, k: 1e3, m: 1e6 };
const SPEEDS = { "": 1, "gib/s": 1, "mib/s": 2 ** -10, "gb/s": 1e9 / 2 ** 30, "mb/s": 1e6 / 2 ** 30 };

// Gives a function that takes the filter's text, and gives a test of a point or throws a message.
function rowFilter(columns) {
  const wordsIn = (text) => text.toLowerCase().split(/[\s,]+/);
  const wordsOf = new Map(
    data.points.map((point) => [point, columns.flatMap((it) => wordsIn(it.spell(point[it.key])))]),
  );
  // The settings that have no column of their own stand in the row as name=value.
  const settings = new Set(
    [...wordsOf.values()].flat().flatMap((word) => word.match(/^\w+(?==)/) ?? []),
  );

  const comparison = ({ key }, sign, text) => {
    const [, digits, unit] = text.match(/^([\d.]*)(.*)$/);
    const units = { speed: SPEEDS, block_size: SIZES }[key] ?? COUNTS;
    const factor = units[unit.replace(/(?<=.)i?b$/, "")];
    const wanted = (digits || NaN) * factor;
    if (Number.isNaN(wanted)) throw `${text || "Nothing"} is no value of ${key}; give a number.`;
    const accepted = sign === "!=" ? "<>" : sign;
    return (point) =>
      point[key] !== null &&
      accepted.includes(point[key] < wanted ? "<" : point[key] > wanted ? ">" : "=");
  };

  const condition = (word) => {
    const [, key, sign, text] = word.match(/^([\w-]+)(<=|>=|!=|==?|<|>)(.*)$/) ?? [];
    // A number must match whole, or 4K would find 64K too.
    if (!key && /^\d/.test(word))
      return (point) => wordsOf.get(point).some((own) => own.split(/[=/]/).includes(word));
    if (!key) return (point) => wordsOf.get(point).some((own) => own.includes(word));
    const column = columns.find((column) => column.key === key.replace("-", "_"));
    if (column?.isNumber) return comparison(column, sign, text);
    if (!column && !settings.has(key))
      throw `There is no column ${key}; use ${[...columns.map((it) => it.key), ...settings].join(", ")}.`;
    if (/[<>]/.test(sign)) throw `${key} is text, so use = or != with it.`;
    const has = (point) =>
      column ? wordsIn(point[column.key]).includes(text) : wordsOf.get(point).includes(`${key}=${text}`);
    return (point) => has(point) === (sign !== "!=");
  };

  return (text) => {
    const words = wordsIn(text.replace(/\s*([<>=!]+)\s*/g, "$1").replace(/\s+(?=[mg]i?b\/s)/gi, ""));
    const conditions = words.filter(Boolean).map(condition);
    return (point) => conditions.every((holds) => holds(point));
  };
}
