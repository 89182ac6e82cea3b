import { CONSUMER_RULES, checkReconcile, name } from "../../app/handler-rules.ts";
import {
  checkName,
  checkOptionsWith,
  type Declared,
  invalidApp,
  matching,
  nested,
  type Rule,
  required,
  someText,
  trueOrFalse,
} from "../../app/options.ts";
import type { OnceOptions } from "./api.ts";

const attribute = matching(/^.{1,255}$/, "the name of one of the table's attributes");
const tableName = matching(
  /^([\w.-]{3,255}|arn:.+)$/,
  "the table's name. If that comes from an environment variable, set the variable on the function",
);
const key: Rule = {
  wanted: '"id", "messageId", "body", or a function of the event',
  test: (value) =>
    typeof value === "function" || ["id", "messageId", "body"].includes(value as string),
};

export const TABLE_RULE = required({
  ...nested({
    name: required(tableName),
    key: required(attribute),
    sortKey: attribute,
    ttl: attribute,
    sortValue: someText,
  }),
  wanted: "{ name, key }, for the table that holds its dedupe records",
});

const RULES = {
  name,
  table: TABLE_RULE,
  key: required(key),
  bareKey: trueOrFalse,
  ...CONSUMER_RULES,
};

export function checkOnceOptions(options: OnceOptions<unknown>): void {
  const declared = checkName("consumer", options?.name, name);
  checkOptionsWith((_, names) => ` Use ${names.join(", ")}.`, declared, options, RULES);
  checkReconcile(declared, options);
  checkTable(declared, options.table);
}

/** `more` are the further attributes that this kind of record has. */
export function checkTable(
  declared: Declared,
  { key, sortKey, ttl = "ttl" }: OnceOptions<unknown>["table"],
  ...more: string[]
): void {
  const own = ["status", "owner", "leaseUntil", ...more];
  if (new Set([key, sortKey, ttl, ...own]).size < own.length + 3) {
    throw invalidApp(
      declared,
      `has a table whose keys and ttl repeat each other, or are ${own.join(", ")}. Use other attributes.`,
    );
  }
}
