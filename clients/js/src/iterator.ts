/** The iterators that `rows` and `chunks` return. They buffer no values, so finishing one loses none. */

export interface StreamIterator<T> extends AsyncIterableIterator<T> {
  /** Finish this iterator. The stream stays open, at the same position. */
  return<R = undefined>(value?: R | PromiseLike<R>): Promise<IteratorReturnResult<R | undefined>>;
}

/** Unlike a generator, this iterator can continue after an error, and after a loop over it has exited. */
export function createIterator<T>(readNext: () => Promise<IteratorResult<T, undefined>>): StreamIterator<T> {
  let isFinished = false;
  const next: typeof readNext = () => (isFinished ? Promise.resolve({ done: true, value: undefined }) : readNext());
  return {
    next,
    async return(value) {
      isFinished = true;
      return { done: true, value: await value };
    },
    // `break` calls `return`, so each loop gets its own iterator.
    [Symbol.asyncIterator]: () => createIterator(next),
  };
}
