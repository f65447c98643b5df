/** The built-in task: rewriting English dates as ISO 8601 does. */

import type { Pair, TrainOptions } from "wgformer";

const FIRST_DAY = Date.UTC(1950, 0, 1);
/** The days from 1950 to 2049. */
const DAYS = 36_525;
/** It shares no factor with `DAYS`, so its multiples visit each day at most once. */
const STRIDE = 7_919;

const MONTHS =
  "January February March April May June July August September October November December".split(
    " ",
  );

function pairAt(index: number): Pair {
  const date = new Date(FIRST_DAY + ((index * STRIDE) % DAYS) * 86_400_000);
  const day = date.getUTCDate();
  const month = MONTHS[date.getUTCMonth()] ?? "";
  const year = date.getUTCFullYear();
  const source = index % 2 === 0 ? `${day} ${month} ${year}` : `${month} ${day}, ${year}`;
  return [source, date.toISOString().slice(0, 10)];
}

function pairs(start: number, count: number): Pair[] {
  return Array.from({ length: count }, (_, index) => pairAt(start + index));
}

/** No date is in two of the three sets. */
export function datesTask(): { train: Pair[]; test: Pair[]; options: TrainOptions } {
  return {
    train: pairs(300, 8_000),
    test: pairs(0, 200),
    options: {
      valid: pairs(200, 24),
      preset: "nano",
      source_tokenizer: "chars",
      target_tokenizer: "chars",
      encoder_layers: 1,
      decoder_layers: 1,
      width: 32,
      feed_forward: 64,
      batch_tokens: 176,
      max_steps: 1_000,
      warmup: 40,
      learning_rate: 0.01,
      validate_every: 100,
    },
  };
}
