import { VARIABLES } from "../../app/aws-wiring.ts";
import { getOwn } from "../../core/data/json.ts";
import { storedNameOf } from "../../core/data/row.ts";
import type { TableRef } from "../../core/ports/store.ts";
import { unavailable } from "../client/aws-error.ts";
import { clientFromEnvironment, requireVariable } from "../client/client.ts";
import type { AppStore } from "../dynamo/app-store.ts";
import { PACE_ROWS } from "../dynamo/pace-store.ts";
import { OUTBOX, PROCESSED } from "../dynamo/store.ts";
import { routesFromEnvironment } from "../order/deployed.ts";
import { type AwsRuntime, createRuntime } from "../runtime.ts";

/** The runtime of a deployed function, which finds its resources through its variables. */
export function runtimeFromEnvironment(Store?: typeof AppStore): AwsRuntime {
  const secret = (name: string) => listed(VARIABLES.secrets, name);
  const order = routesFromEnvironment();
  return createRuntime(clientFromEnvironment(), { table: locateTable, secret, order }, Store);
}

export function locateTable(table: TableRef): string {
  if (table === OUTBOX) return requireVariable(VARIABLES.outbox);
  if (table === PROCESSED || table === PACE_ROWS) return requireVariable(VARIABLES.processed);
  return listed(VARIABLES.tables, storedNameOf(table));
}

function listed(variable: string, name: string): string {
  const found = getOwn<string>(JSON.parse(requireVariable(variable)), name);
  if (found !== undefined) return found;
  throw unavailable(`The variable ${variable} does not list "${name}". Build and apply again.`);
}
