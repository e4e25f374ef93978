// Shows a payload as JSON, text or hex. Only its start is drawn, and the whole can be downloaded.

import { h, patch } from './dom.js';
import { size } from './format.js';
import { currentURL, updateURL } from './url.js';
import { button, card, muted, switcher } from './widgets.js';

const maxTextChars = 64 * 1024;
const maxHexBytes = 8 * 1024;
const maxIndentLevels = 40;

/** @param {string} text */
function isJSON(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

// A string (perhaps cut short), an empty object or list, a punctuation mark, or a number or word.
const jsonToken = /"(?:[^"\\]|\\.)*"?|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;

/**
 * Changes only the space between tokens. Parsing would round big integers, and reorder or merge keys.
 * @param {string} json
 */
function indent(json) {
  let text = '';
  let depth = 0;
  const newLine = () => `\n${'  '.repeat(Math.min(depth, maxIndentLevels))}`;
  for (const [token] of json.slice(0, maxTextChars).matchAll(jsonToken)) {
    if (token === '{' || token === '[') depth++;
    if (token === '}' || token === ']') {
      depth--;
      text += newLine();
    }
    text += token;
    if (token === '{' || token === '[' || token === ',') text += newLine();
    if (token === ':') text += ' ';
    if (text.length > maxTextChars) break;
  }
  return { text, cut: Math.max(json.length, text.length) > maxTextChars };
}

/** @param {Uint8Array} bytes @param {number} perLine */
function hexDump(bytes, perLine) {
  const lines = [];
  for (let offset = 0; offset < Math.min(bytes.length, maxHexBytes); offset += perLine) {
    const line = [...bytes.subarray(offset, offset + perLine)];
    const digits = line.map((byte) => byte.toString(16).padStart(2, '0')).join(' ');
    const letters = line.map((byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : '.')).join('');
    lines.push(`${offset.toString(16).padStart(4, '0')}  ${digits.padEnd(3 * perLine)} ${letters}`);
  }
  return { text: lines.join('\n'), cut: bytes.length > maxHexBytes };
}

/** @param {MessageFields} message */
function bytesOf({ body, body_base64: base64 }) {
  if (base64 === undefined) return new TextEncoder().encode(body);
  const binary = atob(base64);
  return new Uint8Array(binary.length).map((_, i) => binary.charCodeAt(i));
}

/** @param {BlobPart} bytes */
function download(bytes) {
  const url = URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' }));
  h('a', { href: url, download: 'payload.bin' }).click();
  URL.revokeObjectURL(url);
}

/** @param {MessageFields} message */
function payloadCard(message) {
  const bytes = bytesOf(message);
  if (bytes.length === 0) return card('Payload', null, h('p', { class: 'body muted' }, 'It is empty.'));
  const text = message.body ?? new TextDecoder().decode(bytes);
  /** @type {['json' | 'text' | 'hex', string][]} */
  const views = [['text', 'Text'], ['hex', 'Hex']];
  if (message.body === undefined) views.reverse();
  else if (isJSON(text)) views.unshift(['json', 'JSON']);
  const formats = {
    json: () => indent(text),
    text: () => ({ text: text.slice(0, maxTextChars), cut: text.length > maxTextChars }),
    hex: () => hexDump(bytes, matchMedia('(width < 45rem)').matches ? 8 : 16),
  };
  const content = h('div');
  /** @param {keyof formats} view */
  function draw(view) {
    const shown = formats[view]();
    patch(content,
      h('pre', { class: `payload ${view}`, tabindex: 0, role: 'region', 'aria-label': 'Payload' }, shown.text),
      shown.cut && h('p', { class: 'pager muted' }, 'This is only its start. Download it for the rest.'));
  }
  const [first] = views.find(([view]) => view === currentURL().params.get('view')) ?? views[0];
  draw(first);
  return card(['Payload ', muted(size(bytes.length))], [
    switcher('View', views, first, (view) => {
      updateURL({ view });
      draw(view);
    }),
    button('Download', () => download(bytes)),
  ], content);
}

/** A place for a payload, which is drawn again only if a poll brings another. */
export function payloadViewer() {
  const node = h('div', { class: 'status' });
  /** @type {MessageFields | undefined} */
  let shown;
  return {
    node,
    /** @param {MessageFields | undefined} message undefined if there is no payload to show */
    show(message) {
      if (!message) node.replaceChildren();
      else if (!shown || shown.body !== message.body || shown.body_base64 !== message.body_base64) node.replaceChildren(payloadCard(message));
      shown = message;
    },
  };
}
