// The blocks of document.py, on A4 pages.
#import "style.typ": *
#let width = style.width * 1pt

#set document(title: data.title, date: none)
#set page(
  "a4",
  margin: (x: (210mm - width) / 2, top: 42pt, bottom: 52pt),
  footer: context text(7pt, muted)[edgebench #h(1fr) #counter(page).display("1 of 1", both: true)],
)
#show: house-style
#show heading: it => {
  set text((21pt, 12pt, 8.5pt).at(it.level - 1))
  if it.level == 2 {
    set block(width: 100%, inset: (bottom: 2pt), stroke: (bottom: 0.7pt + rule))
    block(it.body, above: 20pt, below: 6pt, sticky: true)
  } else { block(it.body, above: 8pt, below: 2pt, sticky: true) }
}

// A page that only caught the overflow of the one before is filled, not left near empty.
#let new-page(number) = {
  let end = label("before-" + str(number))
  [#block(height: 0pt)#end]
  context {
    let at = locate(end).position()
    if at.page == 1 or at.y > page.height / 2 { pagebreak(weak: true) }
  }
}

#let callout(it) = {
  let (accent, background) = tone(it.tone)
  let line(words, ..style) = block(below: 2pt, text(..style, fitted(words, width - 28pt)))
  block(
    width: 100%,
    below: 8pt,
    fill: background,
    stroke: (left: 3pt + accent),
    outset: (left: -1.5pt),
    inset: (x: 14pt, y: 7.5pt),
    breakable: it.sentences.sum(default: "").len() > 3 * longest-whole,
    {
      line(it.subject, size: 8.5pt, fill: accent, weight: "bold")
      line(it.headline, size: 13pt, weight: "bold")
      for sentence in it.sentences { line(sentence) }
    },
  )
}

#let marker(symbol) = place(dx: -7.5pt, dy: 5.3pt, polygon(
  fill: rgb(symbol.colour),
  stroke: 0.3pt + ink,
  ..symbol.corners.map(((x, y)) => (x * 1pt, -y * 1pt)),
))

// The widest columns of text narrow until all fit; numbers give way only as a last resort.
#let squeezed(wanted, columns, room) = {
  let under(limit) = wanted.zip(columns).map(((own, column)) => {
    if column.numeric and limit > 46pt { own } else { calc.min(own, limit) }
  })
  let limit = calc.min(room, calc.max(..wanted))
  while under(limit).sum() > room { limit -= 1pt }
  under(limit)
}

#let tabulated(it) = context {
  let quiet = text.with(6.8pt, muted)
  let title(column) = if column.quiet { quiet } else { text.with(6.8pt, weight: "bold") }
  let body(column) = if column.quiet { quiet } else { text.with(7.3pt) }
  let rows = it.sections.map(section => section.rows).flatten()
  let wanted = it.columns.enumerate().map(((x, column)) => {
    let cells = rows.map(row => row.cells.at(x)).dedup().map(body(column))
    let all = (title(column)(column.title), quiet(column.unit), ..cells)
    calc.max(..all.map(each => measure(each).width)) + 0.1pt
  })
  let first = if rows.any(row => row.symbol != none) { 15pt } else { 4pt }
  let (last, gaps) = (4pt, wanted.len() - 1)
  let widths = squeezed(wanted, it.columns, width - first - last - 8pt * gaps)
  let gap = (width - first - last - widths.sum()) / calc.max(gaps, 1)
  let sides(x) = (left: if x == 0 { first } else { gap }, right: if x == gaps { last } else { 0pt })

  let header = it.columns.zip(widths).map(((column, own)) => {
    par(title(column)(fitted(column.title, own)))
    if column.unit != "" { par(quiet(fitted(column.unit, own))) }
  })
  let band(section) = table.header(level: 2, table.cell(
    colspan: gaps + 1,
    fill: if section.caution { tone("caution").last() } else { wash },
    inset: (x: 4pt, y: 2.5pt),
    align: left,
    text(7pt, weight: "bold", fitted(section.title, width - 8pt)),
  ))
  let cells(row) = row.cells.enumerate().map(((x, words)) => table.cell(
    fill: if row.highlighted { tone("good").last() },
    stroke: if row.highlighted and x == 0 { (left: 1.5pt + tone("good").first()) } else { (:) },
    breakable: row.cells.sum().len() > longest-whole / 4,
    {
      if x == 0 and row.symbol != none { marker(row.symbol) }
      let is-narrowed = widths.at(x) < wanted.at(x)
      body(it.columns.at(x))(if is-narrowed { fitted(words, widths.at(x)) } else { words })
    },
  ))
  block(below: 10pt, table(
    columns: widths.enumerate().map(((x, own)) => own + sides(x).values().sum()),
    align: it.columns.map(column => if column.numeric { right } else { left }),
    inset: (x, y) => sides(x) + (y: 1.2pt),
    stroke: (x, y) => if y == 0 { (bottom: 0.7pt + ink) },
    table.header(..header),
    ..for section in it.sections {
      if section.title != "" { (band(section),) }
      section.rows.map(cells).flatten()
    },
    table.hline(stroke: 0.7pt + rule),
  ))
}

#for (number, it) in data.blocks.enumerate() {
  if it.kind == "Heading" {
    if it.new_page { new-page(number) }
    heading(level: it.level, fitted(it.text, width))
  } else if it.kind == "Paragraph" {
    let next = data.blocks.slice(number).find(each => each.kind != "Paragraph")
    let is-caption = next != none and next.kind == "Chart"
    set text(7.8pt, muted) if it.quiet
    let is-long = it.text.len() > longest-whole
    block(below: 8pt, sticky: is-caption, breakable: is-long, fitted(it.text, width))
  } else if it.kind == "Callout" {
    callout(it)
  } else if it.kind == "Facts" {
    block(below: 5pt, text(7.8pt, facts(it.pairs, 165pt, width)))
  } else if it.kind == "Table" {
    tabulated(it)
  } else {
    block(below: 10pt, breakable: false, {
      text(8.5pt, weight: "bold", fitted(it.title, width))
      block(above: -12.3pt, drawing(it.name, width))
    })
  }
}
