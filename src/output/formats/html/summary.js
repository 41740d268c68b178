function definitions(pairs) {
  const list = element("dl");
  pairs.forEach(([term, text, className]) =>
    list.append(element("dt", term, className), element("dd", text)),
  );
  return list;
}

function showSummary() {
  for (const { lead, details } of data.verdicts) {
    const [, title, figure, settings] = lead.match(/^(.*?): (.*?) at (.*)$/s) ?? [, "", "", lead];
    const card = element("div", undefined, "card");
    const list = element("ul", undefined, "faint");
    details.forEach((detail) =>
      list.append(element("li", detail, detail.startsWith("it has a warning") ? "alert" : "")),
    );
    card.append(
      element("span", title.replace("_", " "), "faint"),
      element("strong", figure),
      element("span", settings),
      list,
    );
    document.getElementById("verdicts").append(card);
  }
  document.getElementById("shared").textContent = data.shared;
  document.getElementById("machines").hidden = data.machines.length === 0;
  document.getElementById("machines").append(definitions(data.machines));
  document.getElementById("runs").hidden = data.runs.length === 0;
  const run = ([date, name, command]) => [
    date?.replace("T", " ").replace("Z", " UTC") ?? "no date",
    [command, name && `(${name})`].filter(Boolean).join(" "),
  ];
  document.querySelector("#runs div").append(definitions(data.runs.map(run)));
  const warnings = data.warnings.map(([code, count, message]) => [
    code,
    `${message} (${count})`,
    "alert",
  ]);
  document
    .getElementById("warnings")
    .append(warnings.length ? definitions(warnings) : element("p", "None in the logs."));
}
