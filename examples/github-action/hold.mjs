// @ts-check
// The command under `clusterpool exec`. It says where the kubeconfig is, and runs until the post step removes that note.
import { existsSync, renameSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";

/** @type {string} */
const readyFile = process.argv[2];
writeFileSync(`${readyFile}.new`, process.env.KUBECONFIG ?? "");
renameSync(`${readyFile}.new`, readyFile);

const holder = process.ppid;
while (existsSync(readyFile) && process.ppid === holder) await setTimeout(500);
