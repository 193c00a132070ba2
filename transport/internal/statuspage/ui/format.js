const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

export const count = (n) => whole.format(n);
export const rate = (n) => short.format(n);
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const clock = (unixMs) => new Date(unixMs).toLocaleTimeString("en-GB");

const units = [[86400e3, "d"], [3600e3, "h"], [60e3, "min"], [1e3, "s"], [1, "ms"], [1e-3, "µs"]];

export function duration(ms) {
  const [length, name] = units.find(([length]) => Math.abs(ms) >= length) ?? [1, "ms"];
  return `${rough.format(ms / length)} ${name}`;
}
