// What the report and the preview share. typesetting.py passes the inputs.
#let style = json(bytes(sys.inputs.style))
#let data = json(bytes(sys.inputs.content))
#let (ink, muted, rule, wash) = ("ink", "muted", "rule", "wash").map(c => rgb(style.colours.at(c)))
// An accent and its background.
#let tone(name) = style.tones.at(name).map(rgb)
// Text of more characters may be taller than the room on a page, and so may break across pages.
#let longest-whole = 1200

#let house-style(body) = {
  set text(font: style.families, size: 8.3pt, fill: ink, ligatures: false)
  set text(top-edge: 1.07em, bottom-edge: -0.38em)
  set par(leading: 0pt, spacing: 0pt)
  // A unit stays with its number, and a backend with its precision.
  show regex("\b[a-z-]{1,20}/[a-z]{1,4}\d+\b[.,;:)]*"): box
  show regex("[(+−]*\b\d[\d.,]* (%|(ms|mJ|W)\b)[.,;:)]*"): box
  body
}

// Typst lets a word that is wider than its line run over. Such a word breaks after a slash, a
// hyphen or an underscore, or else anywhere.
#let fitted(words, width) = context {
  let fits(part) = measure(part).width <= width + 0.01pt
  let broken(word) = {
    let parts = word.matches(regex("[^/_-]*[/_-]?")).map(found => found.text)
    parts.map(part => if fits(part) { part } else { part.clusters() }).flatten().join(box())
  }
  if fits(words) { words } else {
    words.split(" ").map(word => if fits(word) { word } else { broken(word) }).join(" ")
  }
}

#let facts(pairs, label-width, width) = grid(
  columns: (label-width, 1fr),
  column-gutter: 10pt,
  row-gutter: 2pt,
  ..for (label, words) in pairs {
    let cell = grid.cell.with(breakable: label.len() + words.len() > longest-whole)
    (cell(text(muted, fitted(label, label-width))), cell(fitted(words, width - label-width - 10pt)))
  },
)

// Without the margin and the background that its file has, and without its title: the page sets
// that, since in a figure a line with CJK in it would lose its weight.
#let drawing(name, width) = {
  let svg = read(name + ".svg").replace(regex("(?s)<g id=\"(background|title)\">.*?</g>"), "")
  let margin = style.figure-margin * 1pt
  pad(-margin, image(bytes(svg), format: "svg", width: width + 2 * margin))
}
