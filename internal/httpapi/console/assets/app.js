// Starts the console: shows the page that the URL names, and wires the frame around it.

import { find, focusHeading, h } from './dom.js';
import { zoneName } from './format.js';
import { clusterPage } from './page-cluster.js';
import { deadPage } from './page-dead.js';
import { messagePage } from './page-message.js';
import { messagesPage } from './page-messages.js';
import { overviewPage } from './page-overview.js';
import { schedulePage } from './page-schedule.js';
import { schedulesPage } from './page-schedules.js';
import { sendPage } from './page-send.js';
import { topicsPage } from './page-topics.js';
import { currentURL, go, href } from './url.js';
import { askForToken, forgetToken, token, tokenEvents } from './token.js';
import { empty, heading } from './widgets.js';

/** Each path's page, and the tab that it belongs under. @type {Map<string, [Page, string]>} */
const pages = new Map([
  ['/', [overviewPage, '/']],
  ['/messages', [messagesPage, '/messages']],
  ['/message', [messagePage, '/messages']],
  ['/topics', [topicsPage, '/topics']],
  ['/dead', [deadPage, '/dead']],
  ['/schedules', [schedulesPage, '/schedules']],
  ['/schedule', [schedulePage, '/schedules']],
  ['/cluster', [clusterPage, '/cluster']],
  ['/send', [sendPage, '/send']],
]);

/** @type {Page} */
const missingPage = () => [
  heading('No such page'),
  empty('This address names no page of the console', h('a', { href: href('/') }, 'Go to the overview')),
];

const main = find('main', HTMLElement);
let visit = new AbortController();

function showPage() {
  visit.abort();
  visit = new AbortController();
  // Close the last page's dialogs, so that none is confirmed over this page.
  for (const dialog of document.querySelectorAll('dialog')) {
    if (dialog.id !== 'token') dialog.close();
  }
  const { path, params } = currentURL();
  const [page, tab] = pages.get(path) ?? [missingPage, ''];
  main.replaceChildren(h('div', { class: 'page' }, page(params, visit.signal)));
  document.title = `${find('h1', HTMLElement).textContent} · delayd`;
  for (const link of document.querySelectorAll('.bar nav a')) {
    link.ariaCurrent = link.getAttribute('href') === href(tab) ? 'page' : null;
  }
}

function wireNavigation() {
  addEventListener('hashchange', () => {
    // Whoever submits a page's form stays in the same field of the new page.
    const field = main.contains(document.activeElement) ? document.activeElement?.id : '';
    showPage();
    scrollTo(0, 0);
    focusHeading();
    if (field) document.getElementById(field)?.focus();
  });
  find('#skip', HTMLElement).onclick = focusHeading;
}

function wireSearch() {
  const input = find('#find input', HTMLInputElement);
  find('#find', HTMLFormElement).onsubmit = (event) => {
    event.preventDefault();
    go('/messages', { search: input.value.trim() });
    input.value = '';
  };
  addEventListener('keydown', (event) => {
    const typing = event.target instanceof Element && event.target.closest('input, textarea, select, dialog');
    if (event.key !== '/' || typing || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    input.focus();
  });
}

function wireToken() {
  const change = find('#change-token', HTMLElement);
  const forget = find('#forget-token', HTMLElement);
  const showButtons = () => (change.hidden = forget.hidden = !token());
  change.onclick = () => askForToken();
  forget.onclick = forgetToken;
  tokenEvents.addEventListener('change', showButtons);
  showButtons();
}

function wireTheme() {
  const select = find('#theme', HTMLSelectElement);
  document.documentElement.dataset.theme = select.value = localStorage.getItem('delayd-theme') ?? 'system';
  select.onchange = () => {
    document.documentElement.dataset.theme = select.value;
    localStorage.setItem('delayd-theme', select.value);
  };
}

find('#zone', HTMLElement).textContent = `Times are in ${zoneName}`;
wireTheme();
wireNavigation();
wireSearch();
wireToken();
showPage();
