/** The models that the Run tab offers, each with something to try it on. */

import type { ModelKind } from "wgformer";

export interface Offer {
  id: string;
  title: string;
  kind: ModelKind;
  /** The languages that it translates into. */
  languages?: string[];
  query?: string;
  lines: string[];
}

export const CATALOGUE: Offer[] = [
  {
    id: "google-t5/t5-small",
    title: "Translate English: t5-small, 242 MB",
    kind: "translator",
    languages: ["de", "fr", "ro"],
    lines: ["Where can I buy a ticket for the night train?", "The house is small."],
  },
  {
    id: "sentence-transformers/all-MiniLM-L6-v2",
    title: "Compare meanings: all-MiniLM-L6-v2, 91 MB",
    kind: "embedder",
    lines: [
      "A dog runs on the beach.",
      "A puppy plays in the sand.",
      "The bank raised its rates.",
      "Loans cost more now.",
    ],
  },
  {
    id: "cross-encoder/ms-marco-MiniLM-L6-v2",
    title: "Rank answers: ms-marco-MiniLM-L6-v2, 91 MB",
    kind: "reranker",
    query: "Why is the sky blue?",
    lines: [
      "Blue is a popular colour for cars.",
      "Air scatters blue light more than red.",
      "The sky was grey all week.",
    ],
  },
  {
    id: "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    title: "Tell praise from blame: DistilBERT, 268 MB",
    kind: "classifier",
    lines: ["I could not put this book down.", "The plot goes nowhere."],
  },
  {
    id: "openai/whisper-tiny",
    title: "Transcribe speech: whisper-tiny, 151 MB",
    kind: "transcriber",
    lines: [],
  },
];
