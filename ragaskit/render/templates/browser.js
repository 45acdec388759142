// The question browser. Its data is made by study/browser.py, and a question is its place in
// data.ids. Users' text only ever becomes text nodes.
(() => {
  const PAGE = 25, TOLERANCE = 1e-4, MOST_COLUMNS = 8, LONG_TEXT = 320, MOST_DIFF_CELLS = 4e6;
  const CONTEXTS = "retrieved_contexts", ANSWER = "response";
  const IDEOGRAPH = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}";
  const WORD = new RegExp(`[${IDEOGRAPH}]|(?:(?![${IDEOGRAPH}])[\\p{L}\\p{N}\\p{M}])+`, "gu");

  /** Make an element: el("td.score", {title: "…"}, child, "text"). Falsy children are left out. */
  function el(name, properties, ...children) {
    const [tag, ...classes] = name.split(".");
    const node = Object.assign(document.createElement(tag), properties);
    node.classList.add(...classes);
    node.append(...children.flat(3).filter(Boolean));
    return node;
  }
  const button = (text, onclick, more) => el("button", { type: "button", onclick, ...more }, text);
  const fill = (words, facts) => words.replace(/{(\w+)}/g, (_, name) => facts[name].toLocaleString("en"));
  const breakable = (name) => name.split(/(?<=[_/])/).map((part) => [part, el("wbr")]);
  const isScore = (cell) => typeof cell === "number";
  const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
  const range = (values) => (values.length ? Math.max(...values) - Math.min(...values) : 0);

  // Marking text -------------------------------------------------------------------------------

  const wordsOf = (text) =>
    Array.from(text.matchAll(WORD), (m) => ({ word: m[0].toLowerCase(), start: m.index, end: m.index + m[0].length }));

  /** Flag the words outside a longest subsequence in common with the other text. */
  function differing(words, other) {
    const n = words.length, m = other.length, flags = words.map(() => true);
    if (n * m > MOST_DIFF_CELLS) return quoted(words, other).map((shared) => !shared);
    const common = Array.from({ length: n + 1 }, () => new Uint16Array(m + 1));
    for (let i = n - 1; i >= 0; i--)
      for (let j = m - 1; j >= 0; j--)
        common[i][j] = words[i].word === other[j].word ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    for (let i = 0, j = 0; i < n && j < m; ) {
      if (words[i].word === other[j].word) { flags[i++] = false; j++; }
      else if (common[i + 1][j] >= common[i][j + 1]) i++;
      else j++;
    }
    return flags;
  }

  /** Flag the words within any phrase that the other text has too. Short words prove little. */
  function quoted(words, other) {
    const size = Math.min(mean(other.map((w) => w.word.length)) < 2 ? 4 : 3, other.length);
    const phrase = (list, at) => list.slice(at, at + size).map((w) => w.word).join(" ");
    const phrases = new Set(other.slice(size - 1).map((_, at) => phrase(other, at)));
    const flags = words.map(() => false);
    for (let at = 0; size && at + size <= words.length; at++)
      if (phrases.has(phrase(words, at))) flags.fill(true, at, at + size);
    return flags;
  }

  /** The stretches of text that the flagged words cover, as [start, end]. */
  function stretches(words, flags) {
    const found = [];
    words.forEach(({ start, end }, at) => {
      if (flags[at] && flags[at - 1]) found.at(-1)[1] = end;
      else if (flags[at]) found.push([start, end]);
    });
    return found;
  }

  function marked(text, spans, tag, from = 0, to = text.length) {
    const parts = [];
    for (const [start, end] of spans.filter(([start, end]) => end > from && start < to)) {
      parts.push(text.slice(from, Math.max(start, from)), el(tag, {}, text.slice(Math.max(start, from), Math.min(end, to))));
      from = Math.min(end, to);
    }
    return [...parts, text.slice(from, to)];
  }

  // Scores -------------------------------------------------------------------------------------

  /** A column is one configuration on one metric. A cell is a score, a cause's number or null. */
  function columnsOf(data) {
    for (const config of data.configs) config.row = new Map(config.asked.map((q, row) => [q, row]));
    return data.metrics.flatMap((metric) =>
      data.configs.filter((config) => Object.hasOwn(config.scores, metric.name)).map((config) => {
        const cells = (q) => {
          const row = config.row.get(q);
          return row === undefined ? [] : config.scores[metric.name].map((replay) => replay[row]).filter((cell) => cell !== null);
        };
        const means = Float64Array.from(data.ids, (_, q) => mean(cells(q).filter(isScore)));
        return { metric, config, cells, means };
      }));
  }

  /** From 0 for the worst score to 1 for the best. */
  function merit(score, { low, high, sign }) {
    const share = Math.min(Math.max((score - low) / (high - low), 0), 1);
    return sign < 0 ? 1 - share : share;
  }

  function chip(data, cell, metric, inWords) {
    if (cell === undefined) return el("span.chip.unasked", {}, data.words.not_asked);
    if (!isScore(cell)) {
      const cause = data.causes[cell] || data.words.no_score;
      return el("span.chip.gap", { title: cause }, inWords ? cause : data.words.no_score);
    }
    const node = el("span.chip", {}, cell.toFixed(metric.high - metric.low > 10 ? 1 : 2));
    const good = merit(cell, metric);
    const colour = !metric.sign ? "--neutral" : good < 0.75 ? "--poor" : "--fine";
    const strength = !metric.sign ? 45 * good : good < 0.75 ? 58 - 62 * good : 90 * good - 62;
    node.style.background = `color-mix(in srgb, var(${colour}) ${strength.toFixed()}%, transparent)`;
    return node;
  }

  // One question -------------------------------------------------------------------------------

  function questionView(data, columns, q, hidden) {
    const words = data.words, rows = data.texts[q];
    const configs = data.configs.filter((config) => config.row.has(q));
    const metrics = data.metrics.filter((metric) => configs.some((config) => Object.hasOwn(config.scores, metric.name)));
    const inputs = [CONTEXTS, ANSWER].filter((name) => configs.filter((c) => c.inputs[name]).flatMap((c) => c.runs).length > 1);
    const body = el("div");

    function scoreRow(config) {
      const toggle = (event) => {
        event.target.checked ? hidden.delete(config) : hidden.add(config);
        drawTexts();
      };
      const box = rows && configs.length > 2 && el("input", { type: "checkbox", checked: !hidden.has(config), onchange: toggle });
      const own = config.own[q] && el("small", {}, " ", fill(words.own_id, { id: config.own[q] }));
      const scores = metrics.map((metric) => {
        const column = columns.find((c) => c.config === config && c.metric === metric);
        return el("td", {}, column?.cells(q).map((cell) => chip(data, cell, metric, true)));
      });
      const versions = inputs.map((name) => {
        const numbers = (config.inputs[name] ?? []).map((replay) => replay[config.row.get(q)]).filter((n) => n >= 0);
        return el("td.version", {}, numbers.map((n) => (n < 26 ? String.fromCharCode(65 + n) : n + 1)).join(" "));
      });
      return el("tr", {}, el("th.name", {}, el("label", {}, box, el("span", {}, breakable(config.name), own))), scores, versions);
    }

    /** The distinct values of a field among the runs that are ticked, each with those runs. */
    function versionsOf(read) {
      const versions = new Map();
      for (const [run, texts] of rows) {
        const value = read(texts), config = configs.find((c) => c.runs.includes(run));
        if (value === undefined || (configs.length > 2 && hidden.has(config))) continue;
        const key = JSON.stringify(value);
        if (!versions.has(key)) versions.set(key, { value, texts, runs: new Set() });
        versions.get(key).runs.add(data.runs[run]);
      }
      return [...versions.values()];
    }

    function section(title, versions, draw, legend, ...tools) {
      if (!versions.length) return null;
      const whose = (version) => (versions.length > 1 || version.runs.size < rows.length) && el("div.whose", {}, [...version.runs].join(" · "));
      const same = versions.length === 1 && versions[0].runs.size > 1 && words.same;
      const hint = [same, legend].filter(Boolean).join(words.between);
      return el("section", {},
        el("div.label", {}, el("b", {}, title), hint && el("span.muted", {}, hint), tools),
        el("div.sides", {}, versions.map((version, at) => el("div.side", {}, whose(version), draw(version, at)))));
    }

    function textSection(name) {
      const versions = versionsOf((texts) => texts[name]);
      const textOf = ({ value }) => [value].flat().map((n) => data.pool[n]).join(", ");
      const draw = (version, at) => {
        const text = textOf(version), own = wordsOf(text);
        // Each is held against the first, which has one to be held against only in a pair.
        const other = versions[at ? 0 : versions.length === 2 ? 1 : -1];
        const spans = other ? stretches(own, differing(own, wordsOf(textOf(other)))) : [];
        return el("div.text", { dir: "auto" }, text.trim() ? marked(text, spans, "mark") : el("span.muted", {}, words.empty));
      };
      return section(words[name], versions, draw, versions.length > 1 && (versions.length > 2 ? words.unlike_first : words.unlike));
    }

    function contextSection() {
      const versions = versionsOf((texts) => texts[CONTEXTS]);
      const reference = wordsOf(data.pool[rows.find(([, texts]) => "reference" in texts)?.[1].reference] ?? "");
      const item = (version, n, rank) => {
        const text = data.pool[n], own = wordsOf(text), spans = stretches(own, quoted(own, reference));
        const others = versions.filter((other) => other !== version);
        const having = others.filter((other) => other.value.includes(n));
        const moved = having.length === 1 && others.length === 1 && others[0].value.indexOf(n);
        const badge = having.length < others.length ? el("mark", {}, having.length ? words.not_in_all : words.only_here)
          : moved !== false && moved !== rank && el("span.muted", {}, fill(words.moved, { rank: moved + 1 }));
        const title = data.pool[version.texts.retrieved_titles?.[rank]];
        const head = el("span.rank", {}, el("b", {}, `${rank + 1}`), title && el("span", {}, title), badge);
        const whole = el("div.text", { dir: "auto" }, marked(text, spans, "u"));
        if (text.length <= LONG_TEXT) return el("div.context", {}, head, whole);
        // The preview is of the passage nearest to the reference, which is what recall turns on.
        const [longest] = [...spans].sort((a, b) => b[1] - b[0] - (a[1] - a[0]));
        const from = longest?.[0] > 80 ? own.find((w) => w.start >= longest[0] - 60).start : 0;
        const preview = el("span.preview", { dir: "auto" }, from > 0 && "… ", marked(text, spans, "u", from, from + 2 * LONG_TEXT));
        return el("details.context", {}, el("summary", {}, head, preview), whole);
      };
      const draw = (version) => {
        if (!version.value.length) return el("span.muted", {}, words.nothing);
        const found = quoted(reference, version.value.flatMap((n) => wordsOf(data.pool[n])));
        const share = Math.round((100 * found.filter(Boolean).length) / found.length);
        return [reference.length > 3 && el("div.muted.share", {}, fill(words.overlap, { share })), version.value.map((n, rank) => item(version, n, rank))];
      };
      const toggle = button(words.open_all, () => {
        const open = toggle.textContent === words.open_all;
        for (const fold of body.querySelectorAll("details.context")) fold.open = open;
        toggle.textContent = open ? words.close_all : words.open_all;
      });
      const long = versions.some(({ value }) => value.some((n) => data.pool[n].length > LONG_TEXT));
      return section(words[CONTEXTS], versions, draw, reference.length > 0 && words.underlined, long && toggle);
    }

    function verdictSection(metric) {
      const versions = versionsOf(({ verdicts }) => {
        const own = verdicts?.filter(([name]) => name === metric);
        return own?.length ? own : undefined;
      });
      const draw = (version) => version.value.map(([, statement, verdict, reason]) => {
        const disputed = versions.some((other) => other !== version && other.value.some((v) => v[1] === statement) && !other.value.some((v) => v[1] === statement && v[2] === verdict));
        const said = data.pool[verdict];
        return el("div.verdict", {},
          said === "1" ? el("b.yes", {}, "✓") : said === "0" ? el("b.no", {}, "✗") : el("b", {}, said),
          el("div", { dir: "auto" }, el(disputed ? "mark" : "span", {}, data.pool[statement]), el("div.muted.text", {}, data.pool[reason])));
      });
      return section(fill(words.verdicts_on, { metric: data.pool[metric] }), versions, draw, versions.length > 1 && words.disputed);
    }

    function drawTexts() {
      if (!rows) return body.replaceChildren(el("p.muted", {}, data.noTexts));
      const judged = new Set(rows.flatMap(([, texts]) => texts.verdicts ?? []).map(([metric]) => metric));
      body.replaceChildren(el("div", {},
        ["reference", "expected_keywords", "expected_doc"].map(textSection), contextSection(), textSection(ANSWER),
        [...judged].map(verdictSection), !judged.size && metrics.length > 0 && el("p.muted", {}, words.no_reasons)));
    }

    drawTexts();
    const head = el("tr", {}, el("th"), metrics.map((metric) => el("th", {}, breakable(metric.name))), inputs.map((name) => el("th.version", {}, words[name])));
    const notes = data.marks.filter((mark) => mark.notes.has(q)).map((mark) => el("p.remark", {}, el("b", {}, mark.label), " · ", mark.notes.get(q)));
    const hints = [inputs.length > 0 && words.letters, rows && configs.length > 2 && words.tick].filter(Boolean);
    return el("div.question", {},
      el("div.asked", { dir: "auto" }, data.pool[rows?.[0][1].user_input] ?? data.questions[q]),
      metrics.length > 0 && el("div.scroll", {}, el("table.scores", {}, el("thead", {}, head), el("tbody", {}, configs.map(scoreRow)))),
      hints.length > 0 && el("p.muted.hint", {}, hints.join(words.between)), notes, body);
  }

  // The list -----------------------------------------------------------------------------------

  function start(root) {
    const page = root.closest(".ragaskit");
    const data = JSON.parse(page.querySelector('script[type="application/json"]').textContent);
    const words = data.words, columns = columnsOf(data), all = data.ids.map((_, q) => q), hidden = new Set();
    for (const mark of data.marks) mark.notes = new Map(mark.notes.flatMap(([note, some]) => some.map((q) => [q, note])));
    if (data.alone) return root.replaceChildren(questionView(data, columns, 0, hidden));

    const state = { search: "", category: "", metric: "", order: "", filters: new Set(), named: null, first: 0 };
    let listed = all, searchable;
    const shownColumns = () => columns.filter((c) => !state.metric || c.metric.name === state.metric);
    const changeOf = (q, groups) => Math.max(0, ...groups.map((peers) =>
      range(peers.map((c) => c.means[q]).filter(isFinite)) / (peers[0].metric.high - peers[0].metric.low)));
    const byMetric = (some) => data.metrics.map((metric) => some.filter((c) => c.metric === metric)).filter((peers) => peers.length);

    // Which questions each filter keeps depends only on the metric, so it is worked out once.
    const filtersByMetric = new Map();
    function filters() {
      if (!filtersByMetric.has(state.metric)) {
        const some = shownColumns(), groups = byMetric(some);
        const tests = {
          failed: (q) => some.some((c) => c.metric.sign && merit(c.means[q], c.metric) < 0.5 - TOLERANCE),
          changed: (q) => changeOf(q, groups) > TOLERANCE,
          flipped: (q) => some.some((c) => c.config.runs.length > 1 && range(c.cells(q).filter(isScore)) > TOLERANCE),
          missing: (q) => some.some((c) => !c.cells(q).every(isScore)),
        };
        filtersByMetric.set(state.metric, [
          ...Object.entries(tests).map(([name, test]) => ({ label: words[name], title: words[`${name}_means`], has: all.map(test) })),
          ...data.marks.map((mark) => ({ label: mark.label, title: "", has: all.map((q) => mark.notes.has(q)) })),
        ]);
      }
      return filtersByMetric.get(state.metric);
    }

    function matching(search) {
      searchable ??= {
        own: all.map((q) => `${data.ids[q]}\n${data.questions[q]}\n${data.categories[q]}`.toLowerCase()),
        pool: data.pool.map((text) => text.toLowerCase()),
        uses: data.texts.map((rows) => (rows ?? []).flatMap(([, texts]) => Object.values(texts).flat(2))),
      };
      const hits = searchable.pool.map((text) => text.includes(search));
      return (q) => searchable.own[q].includes(search) || searchable.uses[q].some((n) => hits[n]);
    }

    function sorted(questions) {
      const some = shownColumns(), groups = byMetric(some), { order } = state;
      if (!order) return questions;
      const keyOf = order === "changed" ? (q) => -changeOf(q, groups)
        : order === "worst" ? (q) => mean(some.map((c) => merit(c.means[q], c.metric)).filter(isFinite))
        : (q) => order.sign * order.column.means[q];
      const keys = all.map(keyOf).map((key) => (isNaN(key) ? Number.MAX_VALUE : key));
      return [...questions].sort((a, b) => keys[a] - keys[b]);
    }

    function change(changes) {
      Object.assign(state, { first: 0 }, changes);
      let found = state.named ?? all;
      if (state.category) found = found.filter((q) => data.categories[q] === state.category);
      if (state.search) found = found.filter(matching(state.search));
      for (const at of state.filters) found = found.filter((q) => filters()[at].has[q]);
      listed = sorted(found);
      drawFilters();
      drawList();
    }

    const toggles = filters().map((_, at) => button("", () => {
      state.filters.delete(at) || state.filters.add(at);
      change();
    }));
    const ofFinding = button("", () => change({ named: null }), { ariaPressed: "true" });
    function drawFilters() {
      filters().forEach(({ label, title, has }, at) => {
        const count = listed.filter((q) => has[q]).length, on = state.filters.has(at);
        Object.assign(toggles[at], { title, ariaPressed: `${on}`, disabled: !count && !on });
        toggles[at].replaceChildren(label, " ", el("small", {}, count.toLocaleString("en")));
      });
      Object.assign(ofFinding, { hidden: !state.named, textContent: `${words.of_finding} ✕` });
    }

    const list = el("div.scroll"), pager = el("div.pager");
    function drawList() {
      const questions = listed.slice(state.first, state.first + PAGE);
      const some = shownColumns().filter((c) => questions.some((q) => c.config.row.has(q)));
      const groups = byMetric(some), oneConfig = new Set(some.map((c) => c.config)).size === 1;
      const heading = (column) => {
        const sign = state.order.column === column ? state.order.sign : 0;
        const sort = () => {
          orders.selectedIndex = -1;
          change({ order: { column, sign: -sign || 1 } });
          list.querySelector("[aria-sort] button")?.focus();
        };
        const name = oneConfig ? column.metric.name : column.config.name;
        const metric = !oneConfig && groups.length > 1 && el("small", {}, breakable(column.metric.name));
        return el("th.score", { ariaSort: { 1: "ascending", "-1": "descending" }[sign] }, button([metric, breakable(name)], sort, { title: words.sort }));
      };
      const score = (column, q) => {
        const cells = column.cells(q), scores = cells.filter(isScore);
        const node = chip(data, scores.length ? column.means[q] : cells[0], column.metric);
        if (scores.length && (range(scores) > TOLERANCE || scores.length < cells.length)) {
          node.classList.add("unsteady");
          node.title = cells.map((cell) => (isScore(cell) ? cell.toFixed(2) : words.no_score)).join(", ");
        }
        return el("td.score", {}, node);
      };
      const row = (q) => el("tr", { onclick: () => open(q, listed) },
        el("td.id", {}, el("button", { type: "button" }, data.ids[q])),
        el("td.wording", { dir: "auto" }, data.questions[q], data.categories[q] && el("small", {}, data.categories[q])),
        some.map((column) => score(column, q)));
      list.replaceChildren(!questions.length ? el("p.muted", {}, words.none) : el(some.length > MOST_COLUMNS ? "table.list.crowded" : "table.list", {},
        el("thead", {}, el("tr", {}, el("th.id", {}, words.id), el("th.wording", {}, words.question), some.map(heading))),
        el("tbody", {}, questions.map(row))));
      const last = state.first + questions.length;
      count.textContent = listed.length ? fill(words.rows, { first: state.first + 1, last, total: listed.length }) : "";
      Object.assign(earlier, { disabled: !state.first, hidden: listed.length <= PAGE });
      Object.assign(later, { disabled: last >= listed.length, hidden: listed.length <= PAGE });
    }
    const turn = (rows) => () => { state.first += rows; drawList(); };
    const count = el("span.muted", { ariaLive: "polite" }), earlier = button(words.previous, turn(-PAGE)), later = button(words.next, turn(PAGE));
    pager.append(count, earlier, later);

    // A dialog leaves the reader's place in the report as it was.
    const dialog = el("dialog.browser");
    dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
    function open(q, among) {
      const at = among.indexOf(q), step = (by) => () => among[at + by] !== undefined && open(among[at + by], among);
      const title = fill(words.title, { id: data.ids[q] });
      const steps = among.length > 1 && [
        el("span.muted", {}, `${at + 1} / ${among.length}`),
        button("←", step(-1), { ariaLabel: words.previous, disabled: at === 0 }),
        button("→", step(1), { ariaLabel: words.next, disabled: at === among.length - 1 }),
      ];
      const close = button("✕", () => dialog.close(), { ariaLabel: words.close });
      const view = el("div.view", { tabIndex: -1 }, questionView(data, columns, q, hidden));
      dialog.ariaLabel = title;
      dialog.onkeydown = (event) => ({ ArrowLeft: step(-1), ArrowRight: step(1) })[event.key]?.();
      dialog.replaceChildren(el("header", {}, el("b", {}, title), el("span.muted.category", {}, data.categories[q]), steps, close), view);
      if (!dialog.open) dialog.showModal();
      view.focus();
    }

    function follow(event) {
      const link = event.target.closest("a[data-named]"), named = data.named[link?.dataset.named];
      if (!named) return;
      // JupyterLab would otherwise take the link for one to a heading.
      event.preventDefault();
      event.stopPropagation();
      const q = data.ids.indexOf(link.dataset.id);
      if (q >= 0) return open(q, named);
      // Where one metric is shown at a time, it should be the one that the finding speaks of.
      const finding = (link.closest(".card") ?? link.parentNode).textContent.split(/[^\w@]+/);
      if (state.metric) metrics.value = finding.find((word) => data.metrics.some(({ name }) => name === word)) ?? state.metric;
      search.value = categories.value = "";
      change({ named, search: "", category: "", metric: metrics.value, filters: new Set() });
      root.closest("details")?.setAttribute("open", "");
      root.scrollIntoView({ block: "start" });
    }

    function choice(name, none, options) {
      const onchange = (event) => change({ [name]: event.target.value });
      return el("select", { onchange, name, ariaLabel: words[`${name}_label`] },
        el("option", { value: "" }, none), options.map(([value, text]) => el("option", { value }, text ?? value)));
    }
    const search = el("input", { type: "search", placeholder: words.search, ariaLabel: words.search, oninput: () => change({ search: search.value.trim().toLowerCase() }) });
    const categories = choice("category", words.all_categories, [...new Set(data.categories)].filter(Boolean).sort().map((name) => [name]));
    const metrics = choice("metric", words.all_metrics, data.metrics.map(({ name }) => [name]));
    const orders = choice("order", words.as_given, [["worst", words.worst_first], ...(data.configs.length > 1 ? [["changed", words.changed_first]] : [])]);
    if (columns.length > MOST_COLUMNS && data.configs.length > 1) metrics.value = state.metric = data.metrics[0].name;

    root.replaceChildren(el("div", {},
      el("div.tools", {}, search, data.metrics.length > 1 && metrics, categories.length > 2 && categories, columns.length > 0 && orders),
      el("div.tools.filters", {}, ofFinding, columns.length > 0 && toggles, pager), list,
      el("p.muted.hint", {}, [words.legend, data.note].filter(Boolean).join(words.between))));
    page.append(dialog);
    page.addEventListener("click", follow, true);
    for (const node of [root, dialog]) node.dataset.lmSuppressShortcuts = "true";
    change();
  }

  // Every output of a notebook runs this, so each browser is started by the first to find it.
  for (const root of document.querySelectorAll(".ragaskit div.browser")) {
    if (root.started || !root.closest(".ragaskit").querySelector('script[type="application/json"]')) continue;
    root.started = true;
    start(root);
  }
})();
