'use strict';

// The statuses in the order of the list, each with its name and its mark.
const STATUSES = {
  failed: ['Failed', '✗'],
  flaky: ['Flaky', '!'],
  'not-run': ['Not run', '○'],
  passed: ['Passed', '✓'],
  skipped: ['Skipped', '–'],
};
const ROWS_AT_ONCE = 200;
// Control characters and the marks that reorder text.
const UNPRINTABLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

function visible(text) {
  const escape = (character) => '\\u' + character.charCodeAt(0).toString(16).padStart(4, '0');
  return String(text).replaceAll('\r\n', '\n').replace(UNPRINTABLE, escape);
}

// An element from `tag.class.class`. Children that are not elements become text; absent ones are left out.
function make(name, ...children) {
  const [tag, ...classes] = name.split('.');
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(' ');
  for (const child of children.flat(2)) {
    if (child || child === 0) element.append(child instanceof Node ? child : visible(child));
  }
  return element;
}

// Its content is built when it is first opened.
function disclosure(name, summary, content, isOpen) {
  const element = make(name, summary);
  const fill = () => element.children.length > 1 || element.append(content());
  summary.addEventListener('click', fill);
  element.addEventListener('toggle', fill);
  if (isOpen) {
    fill();
    element.open = true;
  }
  return element;
}

function time(ms) {
  if (ms < 1) return Math.round(ms * 1000) + 'µs';
  return ms < 1000 ? Math.floor(ms) + 'ms' : (ms / 1000).toFixed(2) + 's';
}

function count(number, noun) {
  return `${number.toLocaleString('en')} ${noun}${number === 1 ? '' : 's'}`;
}

function command(text) {
  const code = make('code', text);
  const button = make('button', 'Copy');
  button.onclick = async () => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard?.writeText(text);
    button.textContent = navigator.clipboard ? 'Copied' : 'Selected';
  };
  return make('div.command', code, button);
}

function problem(error, severity) {
  const differences = [];
  const notes = [];
  for (const note of error.notes) {
    if (Array.isArray(note)) {
      const [place, expected, got] = note;
      differences.push(make('tr', make('td', place), make('td.expected', expected), make('td.got', got)));
    } else {
      notes.push(make('p.note', note));
    }
  }
  const [before, marked, after] = error.excerpt ?? [];
  const line = make('pre', make('span.quiet', error.line), make('code', before?.trimStart(), (before || marked) && make('mark', marked), after));
  const heads = ['Difference', 'Expected', 'Got'].map((text) => make('th', text));
  return make('div.problem.' + severity,
    make('p.message', severity === 'flaky' && 'warning: ', error.message),
    error.file && make('div.source', make('p.quiet', `${error.file}:${error.line}:${error.column}`), line),
    differences.length > 0 && make('table', make('tr', heads), differences),
    notes);
}

function message(title, { headers, body, size }) {
  const lines = headers.map(([name, value]) => [make('span.quiet', name + ': '), value + '\n']);
  return make('div', make('h4', title), make('pre', lines), size > 0 && make('pre.body', body));
}

function exchange({ request, reply, curl }) {
  const messages = make('div.messages', message('Request', request), reply && message('Reply', reply));
  return make('div.exchange', messages, command(curl));
}

function stepRow([start, duration, kind, text, more], end, isOpen) {
  const isBad = kind === 'missed' || kind === 'failure';
  const word = { held: '✓ check', missed: '✗ check', failure: '✗ failed' }[kind] ?? kind;
  const content = make('span.text', text);
  if (kind === 'request') {
    content.append(' ', make(more.status && more.status < 400 ? 'b' : 'b.failed', more.status ?? 'no reply'));
  } else if (more) {
    content.append(' ', make('span.quiet', 'in ' + more));
  }
  const bar = make('i');
  bar.style.left = (99 * start) / end + '%';
  bar.style.width = (99 * duration) / end + '%';
  const cells = [
    make('span.start.quiet', time(start)),
    make('span.kind.' + (isBad ? 'failed' : kind === 'held' ? 'passed' : 'quiet'), word),
    content,
    make('span.track', bar),
    make('span.time.quiet', duration > 0 && time(duration)),
  ];
  const classes = isBad ? '.step.bad' : '.step';
  if (!more?.request) return make('li', make('div' + classes, cells));
  return make('li', disclosure('details', make('summary' + classes, cells), () => exchange(more), isOpen));
}

function stepList({ steps, dropped, pictures }) {
  const end = Math.max(...steps.map(([start, duration]) => start + duration), 0.001);
  const kinds = steps.map((step) => step[2]);
  const hasScripts = kinds.indexOf('script') !== kinds.lastIndexOf('script') || dropped;
  // A picture says more than a page's own exchange.
  const opened = pictures ? -1 : kinds.lastIndexOf('request', kinds.indexOf('failure'));
  const rows = steps.map((step, index) => {
    if (kinds[index] === 'script') return hasScripts && make('li.script', step[3]);
    const isShownAlready = kinds[index] === 'failure' && kinds[index - 1] === 'missed';
    return !isShownAlready && stepRow(step, end, index === opened);
  });
  return kinds.some((kind) => kind !== 'script' && kind !== 'failure') && make('section.steps',
    make('h3', 'Steps'),
    dropped > 0 && make('p.quiet', `Left out: ${count(dropped, 'earlier step')}.`),
    make('ol', rows));
}

function picture([name, key]) {
  if (!key) return make('p.quiet', `${name} is left out, since the page is full. --artifacts saves every picture.`);
  const image = make('img');
  image.alt = visible(name);
  image.src = 'data:image/png;base64,' + document.getElementById(key).textContent;
  const button = make('button', image);
  button.title = 'Enlarge';
  button.onclick = () => {
    const dialog = make('dialog', image.cloneNode());
    dialog.onclick = () => dialog.close();
    dialog.onclose = () => dialog.remove();
    document.body.append(dialog);
    dialog.showModal();
  };
  return make('figure', button, make('figcaption.quiet', name));
}

function attempt(shown) {
  const pictures = shown.pictures && make('section.pictures', make('h3', 'Screenshots'), shown.pictures.map(picture));
  const steps = shown.steps && stepList(shown);
  return [
    (shown.errors ?? []).map((error) => problem(error, 'failed')),
    (shown.warnings ?? []).map((warning) => problem(warning, 'flaky')),
    (steps || pictures) && make('div.story', steps, pictures),
  ].flat();
}

function testBody(test) {
  const facts = [];
  if (test.status === 'not-run') facts.push('The run stopped first.');
  if (test.status === 'skipped') facts.push(test.reason ? 'Skipped: ' + test.reason : 'Skipped.');
  if (test.isProjectStep) facts.push('This is a step of the whole run, and not a test.');
  if (test.checks) facts.push(`Checks: ${test.checks[0]} passed, ${test.checks[1]} failed.`);
  if (test.isBrief) facts.push('The page is full, so the rest of this result is left out.');
  const retries = (test.retries ?? []).map((retry, index) => {
    const summary = make('summary', make('b', `Attempt ${retry.number} failed`), ' ', make('span.why', firstLine(retry.errors[0].message)));
    const isOpen = index === 0 && test.status === 'flaky';
    return disclosure('details.retry', summary, () => make('div.body', attempt(retry)), isOpen);
  });
  return make('div.body',
    test.description && make('p.note', test.description),
    attempt(test),
    retries,
    test.rerun && command(test.rerun),
    make('p.quiet', facts.join(' ')));
}

function firstLine(text) {
  return text.trim().split('\n', 1)[0].slice(0, 300);
}

function testRow(test, isOpen) {
  const [status, sign] = STATUSES[test.status];
  const mark = make('span.sign.' + test.status, sign);
  mark.setAttribute('role', 'img');
  mark.setAttribute('aria-label', (mark.title = status));
  const tags = [...(test.tags ?? []), test.attempts && count(test.attempts, 'attempt'), test.isEarlier && 'earlier run'];
  const why = test.errors?.[0].message ?? test.reason ?? test.warnings?.[0].message;
  const summary = make('summary',
    mark,
    make('span.title',
      make('b', test.name ?? test.file),
      test.name !== undefined && [' ', make('span.quiet', test.file)],
      tags.map((tag) => tag && [' ', make('span.tag', tag)])),
    make('span.time.quiet', test.ms !== undefined && time(test.ms)),
    why && make('span.why.quiet', firstLine(why)));
  return disclosure('details.test', summary, () => testBody(test), isOpen);
}

function readTests() {
  const [latest, earlier] = JSON.parse(document.getElementById('tests').textContent);
  earlier.forEach((test) => (test.isEarlier = true));
  const tests = latest.concat(earlier);
  const order = Object.keys(STATUSES);
  const rank = (test) => (test.isProjectStep ? -1 : order.indexOf(test.status));
  const byText = new Intl.Collator('en', { numeric: true }).compare;
  // One file's tests stay in the order in which they ended.
  tests.sort((a, b) => rank(a) - rank(b) || (a.file === b.file ? 0 : byText(a.file, b.file)));
  for (const test of tests) {
    test.words = `${test.file}::${test.name ?? ''} ${test.tags?.join(' ') ?? ''}`.toLowerCase();
  }
  return tests;
}

// As in the summary, a flaky test has passed too.
function hasStatus(test, status) {
  return status === 'all' || test.status === status || (status === 'passed' && test.status === 'flaky');
}

function start() {
  const tests = readTests();
  // The filter is in the address, so that it outlasts a reload.
  const saved = new URLSearchParams(location.hash.slice(1));
  const choices = make('div.choices');
  choices.setAttribute('role', 'radiogroup');
  choices.setAttribute('aria-label', 'Status');
  for (const status of ['all', ...Object.keys(STATUSES)]) {
    const number = tests.filter((test) => hasStatus(test, status)).length;
    if (number === 0 && status !== 'all') continue;
    const radio = Object.assign(make('input'), { type: 'radio', name: 'status', value: status });
    const label = make('label', radio, STATUSES[status]?.[0] ?? 'All', ' ', make('b.' + status, number.toLocaleString('en')));
    choices.append(label);
    radio.checked = status === 'all' || status === saved.get('status');
  }
  const search = Object.assign(make('input'), { type: 'search', placeholder: 'Name, file or tag  ( / )', value: saved.get('name') ?? '' });
  search.setAttribute('aria-label', 'Filter by name, file or tag');
  const list = make('div.tests');
  const tally = make('span.quiet');
  tally.setAttribute('role', 'status');
  const more = make('button', 'Show more');
  let matches = [];

  function showMore() {
    const first = list.children.length;
    const isOpen = (test) => test === matches[0] && (test.status === 'failed' || matches.length === 1);
    list.append(...matches.slice(first, first + ROWS_AT_ONCE).map((test) => testRow(test, isOpen(test))));
    more.hidden = list.children.length === matches.length;
    tally.textContent = (more.hidden ? '' : list.children.length.toLocaleString('en') + ' of ') + count(matches.length, 'test');
    return list.children[first];
  }

  function filter() {
    const status = choices.querySelector(':checked').value;
    const words = search.value.toLowerCase().split(/\s+/);
    matches = tests.filter((test) => hasStatus(test, status) && words.every((word) => test.words.includes(word)));
    list.replaceChildren();
    showMore();
    return new URLSearchParams({ status, name: search.value });
  }

  const filters = make('div.filters', choices, search);
  filters.oninput = () => history.replaceState(null, '', '#' + filter());
  more.onclick = () => showMore().firstChild.focus();
  document.onkeydown = (event) => {
    if (event.key !== '/' || event.target === search) return;
    event.preventDefault();
    search.select();
    search.focus();
  };
  const date = document.querySelector('time');
  date.textContent = new Date(Number(date.dataset.at)).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' }) + ' · ';
  filter();
  document.querySelector('main').replaceChildren(filters, list, make('footer', tally, more));
}

start();
