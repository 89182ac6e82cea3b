import { closestMatch } from "leven";
import type { BuildFlags } from "../core/build-flags.ts";
import { isPlainObject } from "../core/data/json.ts";
import { OnceboxError, quote, title } from "../core/errors.ts";

// Apps may be JavaScript, and the command line does not check types, so every option is checked here.

export interface Declared {
  readonly kind: string;
  readonly name: string;
}

/** A mistake in a declaration. `problem` continues a sentence that starts with its name. */
export function invalidApp(declared: Declared, problem: string): OnceboxError {
  return new OnceboxError("INVALID_APP", `${title(declared)} ${problem}`);
}

const NAMES_LISTED = 20;

/**
 * A sentence that suggests the nearest of `names` to `name`, or else lists `names`. It starts with a
 * space, and is empty only when there are no names.
 */
export function suggest(name: string, names: readonly string[]): string {
  if (names.length === 0) return "";
  const nearest = nearTo(name, names);
  if (nearest !== undefined) return ` Did you mean ${quote(nearest)}?`;
  const all = [...new Set(names)];
  const more = all.length > NAMES_LISTED ? `, and ${all.length - NAMES_LISTED} more` : "";
  return ` The choices are ${all.slice(0, NAMES_LISTED).map(quote).join(", ")}${more}.`;
}

export function nearTo(name: string, names: readonly string[]): string | undefined {
  return (globalThis as BuildFlags).ONCEBOX_WITHOUT_SPELLING ? undefined : closest(name, names);
}

/** Allows typos in a third of the letters, or an overlap, as of "timeout" and "timeoutMs". */
function closest(name: string, names: readonly string[]): string | undefined {
  const given = name.toLowerCase();
  const lower = names.map((one) => one.toLowerCase());
  // Two swapped letters count as two edits.
  const maxDistance = Math.max(given.length < 4 ? 1 : 2, Math.floor(given.length / 3));
  const overlapping = lower.filter(
    (one) => Math.min(one.length, given.length) > 2 && (one.includes(given) || given.includes(one)),
  );
  const nearest = closestMatch(given, lower, { maxDistance }) ?? closestMatch(given, overlapping);
  return nearest === undefined ? undefined : names[lower.indexOf(nearest)];
}

export interface Rule {
  /** Completes "Use ...". */
  readonly wanted: string;
  readonly required?: boolean;
  /** For an object: the rules of its own options. */
  readonly fields?: Record<string, Rule>;
  test(value: unknown): boolean;
}

export function checkName(kind: string, name: unknown, { wanted, test }: Rule): Declared {
  if (typeof name === "string" && test(name)) return { kind, name };
  throw new OnceboxError(
    "INVALID_APP",
    `The ${kind} name ${quote(name)} is not valid. Use ${wanted}.`,
  );
}

export function checkOptions(
  declared: Declared,
  options: unknown,
  rules: Record<string, Rule>,
): void {
  checkOptionsWith(suggest, declared, options, rules);
}

/** The options of one of our functions. */
export function checkCall(name: string, options: unknown, rules: Record<string, Rule>): void {
  checkOptions({ kind: "the call to", name }, options, rules);
}

/**
 * `hint` follows the name of an unknown option: `once` has no room in its bundle for `suggest`.
 * `path` is what goes before the name of a nested option, such as "aws.".
 */
export function checkOptionsWith(
  hint: typeof suggest,
  declared: Declared,
  options: unknown,
  rules: Record<string, Rule>,
  path = "",
): void {
  if (!isPlainObject(options)) {
    throw invalidApp(declared, `has ${quote(options)} for its options. Pass an object.`);
  }
  const names = Object.keys(rules);
  const unknown = Object.keys(options).find((name) => !names.includes(name));
  if (unknown !== undefined) {
    const problem = `has the unknown option ${quote(path + unknown)}.${hint(unknown, names)}`;
    throw invalidApp(declared, problem);
  }
  for (const [name, rule] of Object.entries(rules)) {
    const value = options[name];
    const option = path + name;
    if (value === undefined ? rule.required : !rule.test(value)) {
      const has = value === undefined ? `no ${option}` : `${option} ${quote(value)}`;
      throw invalidApp(declared, `has ${has}. Set it to ${rule.wanted}.`);
    }
    if (rule.fields && isPlainObject(value)) {
      checkOptionsWith(hint, declared, value, rule.fields, `${option}.`);
    }
  }
}

/** For an option whose value is checked where it is used. */
export const anything: Rule = { wanted: "any value", test: () => true };

export const trueOrFalse: Rule = {
  wanted: "true or false",
  test: (value) => typeof value === "boolean",
};

export function nested(fields: Record<string, Rule>): Rule {
  return { wanted: "an object", test: isPlainObject, fields };
}

export function required(rule: Rule): Rule {
  return { ...rule, required: true };
}

export function matching(pattern: RegExp, wanted: string): Rule {
  return { wanted, test: (value) => typeof value === "string" && pattern.test(value) };
}

export const someText = matching(/./, "text");

export function wholeNumber(min: number, max: number): Rule {
  return {
    wanted: `a whole number from ${min} to ${max}`,
    test: (value) => Number.isInteger(value) && Number(value) >= min && Number(value) <= max,
  };
}

export function listOf(wanted: string, test: (item: unknown) => boolean): Rule {
  return {
    wanted: `a list of ${wanted}`,
    test: (value) => Array.isArray(value) && value.every(test),
  };
}

export function isHandle(value: unknown, ...kinds: string[]): boolean {
  return isPlainObject(value) && kinds.some((kind) => value.kind === kind);
}
