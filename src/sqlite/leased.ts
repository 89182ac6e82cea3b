import type { ReceivedMessage } from "../core/ports/message-queue.ts";

export interface Leased extends ReceivedMessage {
  readonly seq: number;
  /** When the message was due. */
  readonly atMs: number;
  /** New for each demand of a dequeue: a worker that stalled may by now have leased the same message again. */
  readonly receipt: number;
}
