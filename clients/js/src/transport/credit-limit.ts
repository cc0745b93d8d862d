/**
 * A browser reports only complete messages, so each must arrive well within the timeout. No message is larger than
 * the credit in flight, so this class limits that credit to the recent throughput times `period` seconds.
 */

const MIN_IN_FLIGHT = 2048;
/** Limits extrapolation, because a short burst is a poor estimate of throughput. */
const MAX_GROWTH_FACTOR = 4;

export class CreditLimit {
  private valueCount = 0;
  private seconds = 0;

  constructor(private readonly period: number) {}

  /** Record a message of `valueCount` values that arrived `seconds` after the previous one. */
  recordMessage(valueCount: number, seconds: number): void {
    this.valueCount += valueCount;
    this.seconds += seconds;
    if (this.seconds > this.period) {
      this.valueCount *= this.period / this.seconds;
      this.seconds = this.period;
    }
  }

  get maxInFlight(): number {
    const growthFactor = Math.min(this.period / this.seconds, MAX_GROWTH_FACTOR);
    return Math.max(Math.floor(growthFactor * this.valueCount), MIN_IN_FLIGHT);
  }
}
