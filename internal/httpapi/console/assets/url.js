// Reads and changes the URL's fragment, which names the page and its parameters: #/path?name=value.

export function currentURL() {
  const [path, ...query] = location.hash.slice(1).split('?');
  return { path: path || '/', params: new URLSearchParams(query.join('?')) };
}

/**
 * Returns "?name=value", or nothing. An empty value is kept: an empty order key means "none".
 * @param {Params} params
 */
export function queryString(params) {
  const given = Object.entries(params).filter(([, value]) => value !== undefined);
  return given.length > 0 ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : '';
}

/** @param {string} path @param {Params} params */
export function href(path, params = {}) {
  return `#${path}${queryString(params)}`;
}

/** Shows a page afresh, even if it is the present one. @param {string} path @param {Params} params */
export function go(path, params = {}) {
  const target = href(path, params);
  if (target === location.hash) dispatchEvent(new HashChangeEvent('hashchange'));
  else location.hash = target;
}

/** Changes the URL's parameters without showing the page afresh. An undefined value removes its parameter. @param {Params} changes */
export function updateURL(changes) {
  const { path, params } = currentURL();
  history.replaceState(null, '', href(path, { ...Object.fromEntries(params), ...changes }));
}
