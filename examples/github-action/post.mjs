// @ts-check
// Releases the claim, whether the job passed, failed or was cancelled.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";

import { annotate, flags, log } from "./runner.mjs";

/** @type {(claim: string, folder: string) => void} */
function release(claim, folder) {
  const { STATE_shown: shown, STATE_kubeconfig: kubeconfig = "", STATE_domain: domain = "" } = process.env;
  const logFile = join(folder, "log");
  if (shown && existsSync(logFile)) log(readFileSync(logFile, "utf8").slice(Number(shown)));

  const { status, stderr, error } = spawnSync(
    "clusterpool",
    ["release", claim, ...flags(["kubeconfig", "context", "namespace", "domain"])],
    // By now KUBECONFIG names the claimed cluster, and not the one that holds the claim.
    { encoding: "utf8", env: { ...process.env, KUBECONFIG: kubeconfig, CLUSTERPOOL_DOMAIN: domain } },
  );
  if (status === 0) {
    log(stderr);
  } else if (!stderr?.includes(`claim ${claim} does not exist`)) {
    annotate("warning", `claim ${claim} was not released, and is left to expire: ${error?.message ?? stderr}`);
  }
  // This ends hold.mjs, and so the renewals.
  rmSync(folder, { recursive: true, force: true });
}

const { STATE_claim: claim, STATE_folder: folder } = process.env;
if (claim && folder) release(claim, folder);
