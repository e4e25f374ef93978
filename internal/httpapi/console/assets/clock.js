// The deployment's time. "Overdue" must not depend on the clock of the operator's laptop.

// A Date header has whole seconds, and an answer may be two seconds old.
const toleranceMs = 3000;

let offsetMs = 0;
let heardRedis = false;

export const now = () => Date.now() + offsetMs;

/**
 * Sets the clock by an answer. Due times go by Redis's clock, so the node's Date header is used only until Redis's time is known.
 * @param {number | undefined} redisMs @param {string | null} nodeDate
 */
export function setClock(redisMs, nodeDate) {
  if (heardRedis && redisMs === undefined) return;
  heardRedis = redisMs !== undefined;
  const aheadMs = (redisMs ?? Date.parse(nodeDate ?? '')) - Date.now();
  offsetMs = Math.abs(aheadMs) > toleranceMs ? aheadMs : 0;
}
