import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { tempDir } from "../support/files.ts";
import { clientsFor } from "./rig/clients.ts";
import { startEmulator } from "./rig/emulator.ts";
import { startProxy, WRITE_FAULTS } from "./rig/proxy.ts";
import { apply, terraform } from "./rig/terraform.ts";

// Run again, the first create would make a second key, and the second would fail the apply.
const resource = {
  aws_kms_key: { one: {} },
  aws_dynamodb_table: {
    one: {
      name: "one",
      billing_mode: "PAY_PER_REQUEST",
      hash_key: "id",
      attribute: [{ name: "id", type: "S" }],
    },
  },
};

it("creates each resource once when Terraform loses an answer and asks again", async () => {
  const emulator = await startEmulator();
  onTestFinished(emulator.stop);
  const proxy = await startProxy(emulator.url);
  onTestFinished(proxy.stop);
  const faults = ["CreateKey", "CreateTable"].map((action) =>
    proxy.inject(action, WRITE_FAULTS["a response that is lost after it landed"]),
  );
  const cwd = tempDir();
  writeFileSync(join(cwd, "main.tf.json"), JSON.stringify({ resource }));

  await terraform(cwd, proxy.url, "init");
  await apply(cwd, proxy.url);

  const { kms, dynamo } = clientsFor(emulator.url);
  expect(faults.map(({ times }) => times)).toEqual([0, 0]);
  expect((await kms.listKeys({})).Keys).toHaveLength(1);
  expect((await dynamo.listTables({})).TableNames).toEqual(["one"]);
});
