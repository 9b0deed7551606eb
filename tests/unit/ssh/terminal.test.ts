import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { defineFramed, unframe } from "../../../providers/ssh/terminal";

const WALL = "\r\nBroadcast message from root@w1 (Mon 2026-01-05 09:30:00 UTC):\r\n\r\nLunch\r\n";
const bytes = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const { stdout } = spawnSync("sh", ["-c", `exec 4>&1; ${String(defineFramed("<", ">"))}; framed cat`], {
  input: bytes,
});
const frame = stdout.toString().slice(0, -1);

test("a frame carries every byte, whatever the terminal showed before it", () => {
  expect(unframe(WALL + frame, "<")).toEqual(bytes);
});

test("a message inside a frame is never taken for a part of the answer", () => {
  expect(unframe(frame.slice(0, 40) + WALL + frame.slice(40), "<")).toBeUndefined();
  expect(unframe(frame.slice(1), "<")).toBeUndefined();
});
