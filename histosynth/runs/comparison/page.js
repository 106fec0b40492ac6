"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const SHOWN_AT_FIRST = 10, SVG_TAGS = ["svg", "g", "line", "polyline", "circle", "text", "title"];
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000", "#7f3c8d", "#8c613c", "#888"];

// Strings among the children become text nodes, so no run can add markup.
function make(tag, attributes = {}, ...children) {
  const node = SVG_TAGS.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value; else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(child => child != null && child !== false));
  return node;
}

const number = value => value == null ? "" : String(+value.toPrecision(Math.abs(value) >= 1e4 ? 7 : 4));
const swatch = run => make("span", {class: "swatch", style: `background: ${run.colour}`});
const menu = (label, options, onchange) =>
  make("label", {}, label + " ", make("select", {onchange}, options.map(text => make("option", {value: text}, text))));

// Each column is [title, a run's value to sort by, a run's cell]. Missing values always come last.
function table(runs, columns) {
  const rows = new Map(runs.map(run =>
    [run, make("tr", {}, columns.map(([, value, cell = value]) => make("td", {}, cell(run))))]));
  const body = make("tbody", {}, [...rows.values()]);
  const heads = columns.map(([title, value]) => {
    const head = make("th", {onclick() {
      const sign = head.ariaSort === "ascending" ? -1 : 1;
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = sign > 0 ? "ascending" : "descending";
      const order = (a, b) => (a == null) - (b == null) || (a == null ? 0 : sign * (
        a !== "" && b !== "" && !isNaN(a - b) ? a - b : String(a).localeCompare(b, "en", {numeric: true})));
      body.append(...[...runs].sort((a, b) => order(value(a), value(b))).map(run => rows.get(run)));
    }}, make("button", {}, title));
    return head;
  });
  return make("div", {class: "scroll"}, make("table", {}, make("thead", {}, make("tr", {}, heads)), body));
}

function scoreColumn(name) {
  return [name, run => run.scores[name], run => [
    make("span", {class: /_flag$/.test(name) && run.scores[name] ? "flagged" : ""}, number(run.scores[name])),
    run.intervals[name] && make("small", {class: "interval"}, run.intervals[name].map(number).join(" to ")),
  ]];
}

function axis(values, from, to, logarithmic) {
  const warp = logarithmic ? Math.log10 : x => x, unwarp = logarithmic ? x => 10 ** x : x => x;
  let low = Infinity, high = -Infinity;
  for (const value of values.map(warp)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  if (!(high > low)) [low, high] = [low - 1, high + 1];
  const unit = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = unit * [1, 2, 5, 10].find(times => (high - low) / (unit * times) <= 6), ticks = [];
  for (let at = Math.ceil(low / step); at * step <= high && ticks.length < 8; at++) ticks.push(unwarp(at * step));
  return {place: value => from + (warp(value) - low) / (high - low) * (to - from), ticks};
}

// Each series is {run, points: [[x, y], ...]}. With `labels`, x is an index into them.
function chart(series, xTitle, yTitle, {labels, logarithmic} = {}) {
  const points = series.flatMap(one => one.points);
  if (!points.length) return make("small", {}, `No chosen run has ${yTitle} against ${xTitle}.`);
  const x = axis(labels ? [-0.5, labels.length - 0.5] : points.map(point => point[0]), 75, 610, logarithmic);
  const y = axis(points.map(point => point[1]), 270, 25), text = (attributes, words) => make("text", attributes, words);
  const tilt = tick => labels ? {transform: `rotate(-15 ${x.place(tick)} 295)`} : {};
  return make("svg", {width: 640, height: 335, role: "img"},
    y.ticks.flatMap(tick => [make("line", {x1: 65, x2: 620, y1: y.place(tick), y2: y.place(tick)}),
      text({x: 60, y: y.place(tick) + 4, "text-anchor": "end"}, number(tick))]),
    (labels ? [...labels.keys()] : x.ticks).map(tick =>
      text({x: x.place(tick), y: 295, "text-anchor": "middle", ...tilt(tick)}, labels ? labels[tick] : number(tick))),
    text({x: 340, y: 330, "text-anchor": "middle"}, xTitle), text({x: 5, y: 12}, yTitle),
    series.map(({run, points}) => make("g", {fill: run.colour}, make("title", {}, run.name),
      make("polyline", {stroke: run.colour, points: points.map(([a, b]) => `${x.place(a)},${y.place(b)}`).join(" ")}),
      points.length <= 30 && points.map(([a, b]) => make("circle", {cx: x.place(a), cy: y.place(b), r: 3.5})))));
}

function curves(group) {
  const column = (run, name) => {
    const pairs = run.curves[name] ?? [], values = new Map();
    for (let at = 0; at < pairs.length; at += 2) values.set(pairs[at], pairs[at + 1]);
    return values;
  };
  const rank = name => name === "val/" + group.scores[0] ? 0 : name.startsWith("val/") ? 1 : 2;
  const names = [...new Set(group.runs.flatMap(run => Object.keys(run.curves)))]
    .filter(name => name !== "step" && name !== "train/seconds").sort((a, b) => rank(a) - rank(b));
  const charts = make("div", {class: "row curves"}), choice = menu("Show", names, draw);
  function draw() {
    const name = choice.lastChild.value, runs = group.runs.filter(run => run.shown);
    charts.replaceChildren(...[["step", "steps"], ["train/seconds", "seconds of training"]].map(([key, title]) =>
      chart(runs.map(run => {
        const across = column(run, key);
        return {run, points: [...column(run, name)].filter(([at]) => across.has(at)).map(([at, y]) => [across.get(at), y])};
      }), title, name)), make("div", {}, runs.slice(0, 30).flatMap(run => [swatch(run), run.name + " "])));
  }
  return names.length && {draw, nodes: [make("h3", {}, "Curves"), make("div", {class: "controls"}, choice), charts]};
}

function pictures(group) {
  const row = make("div", {class: "row pictures"});
  const zoom = make("input", {type: "range", min: 1, max: 12, step: 0.5, value: 1, oninput: magnify});
  const early = make("input", {type: "checkbox", onchange: draw});
  early.checked = group.runs.length === 1;
  function magnify() {
    row.style.imageRendering = zoom.value >= 2 ? "pixelated" : "auto";
    for (const image of row.querySelectorAll("img")) image.style.width = `${100 * zoom.value}%`;
  }
  function follow({target}) {
    if (!target.matches(":hover, :focus")) return;
    for (const pane of row.querySelectorAll(".pane")) if (pane !== target) pane.scrollTo(target.scrollLeft, target.scrollTop);
  }
  function draw() {
    row.replaceChildren(...group.runs.filter(run => run.shown).flatMap(run =>
      run.pictures.slice(early.checked ? 0 : -1).map(picture => make("figure", {},
        make("figcaption", {}, swatch(run), `${run.name}, step ${picture.step}`,
          !picture.exact && " (compressed; its samples folder has the original)"),
        make("div", {class: "pane", tabindex: 0, onscroll: follow}, make("img", {src: picture.source, alt: run.name}))))));
    magnify();
  }
  const controls = make("div", {class: "controls"}, make("label", {}, "Zoom ", zoom),
    group.runs.some(run => run.pictures.length > 1) && make("label", {}, early, " also the first validation"));
  return group.runs.some(run => run.pictures.length) && {draw, nodes: [make("h3", {}, "Samples from fixed inputs"),
    make("small", {}, "Runs with the same validation images show the same inputs. The panes scroll together."), controls, row]};
}

function sweep(group, name) {
  const runs = group.runs.filter(run => run.sweep?.name === name), metric = runs[0].sweep.metric;
  const flags = Object.keys(runs[0].sweep.values).filter(flag => new Set(runs.map(run => run.sweep.values[flag])).size > 1);
  const scores = new Map([...(metric ? [[`best ${metric}`, run => run.sweep.best]] : []),
    ...group.scores.map(score => [`test ${score}`, run => run.scores[score]])]);
  if (!flags.length || !scores.size) return [];
  const charts = make("div", {class: "row sweep"}), choice = menu("Score", [...scores.keys()], draw);
  function draw() {
    const title = choice.lastChild.value, score = scores.get(title), scored = runs.filter(run => score(run) != null);
    charts.replaceChildren(...flags.map(flag => {
      const values = scored.map(run => run.sweep.values[flag]), numeric = values.every(text => text && isFinite(text));
      const labels = numeric ? null : [...new Set(values)];
      const logarithmic = numeric && Math.min(...values) > 0 && Math.max(...values) > 30 * Math.min(...values);
      const series = scored.map((run, at) => ({run, points: [[numeric ? +values[at] : labels.indexOf(values[at]), score(run)]]}));
      return chart(series, flag, title, {labels, logarithmic});
    }));
  }
  draw();
  return [make("h3", {}, `Parameter against score: ${name}`), make("div", {class: "controls"}, choice), charts];
}

function section(group) {
  const {runs} = group, scored = group.scores.length > 0, name = ["run", run => run.name];
  runs.forEach((run, at) => Object.assign(run, {shown: at < SHOWN_AT_FIRST, colour: COLOURS[at % COLOURS.length]}));
  const views = (runs.length > 2 ? [curves, pictures] : [pictures, curves]).map(view => view(group)).filter(Boolean);
  const redraw = () => views.forEach(view => view.draw());
  const chooser = run => make("label", {}, make("input", {type: "checkbox", ...(run.shown && {checked: ""}),
    onchange({target}) { run.shown = target.checked; redraw(); }}), swatch(run), run.name);
  const facts = entries => Object.entries(entries).map(([key, fact]) => make("li", {}, `${key}: ${fact}`));
  redraw();
  return make("section", {}, make("h2", {}, group.title),
    facts(group.differences).length > 0 && make("div", {class: "differences"},
      make("p", {class: "warning"}, "Not comparable with this task's other tables. These runs were scored with:"),
      make("ul", {}, facts(group.differences))),
    scored && make("small", {}, "Test scores, with 95% intervals over the images. Ticked runs are drawn below."),
    group.protocol.unreliable && make("small", {}, "Note: " + group.protocol.unreliable + "."),
    table(runs, [[...name, chooser], ["recipe", run => run.recipe],
      ["state", run => run.state, run => [make("span", {class: run.state}, run.state), make("small", {}, run.notes.join("; "))]],
      ["steps", run => run.steps], ["seconds", run => run.seconds, run => number(run.seconds)], ...group.scores.map(scoreColumn)]),
    scored && [make("h3", {}, "Medical checks"), table(runs, [name, ...group.checks.map(scoreColumn),
      ["split by", () => group.protocol.split_by], ["copies or patients dropped across splits", run => run.leaks]])],
    [...new Set(runs.map(run => run.sweep?.name).filter(Boolean))].flatMap(title => sweep(group, title)),
    views.flatMap(view => view.nodes),
    group.settings.length > 0 && [make("h3", {}, "Settings that differ"),
      table(runs, [name, ...group.settings.map((flag, at) => [flag, run => run.settings[at]])])],
    scored && make("details", {}, make("summary", {}, "Protocol"), make("ul", {}, facts(group.protocol))));
}

document.title = data.title;
document.querySelector("main").append(make("h1", {}, data.title), make("p", {}, data.intro), ...data.groups.map(section));
