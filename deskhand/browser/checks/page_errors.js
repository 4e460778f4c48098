// Finds what a page says in place of a control that a step did not find.

const LONGEST_REMARK = 200;

/** Returns the page's error messages. With none, `remark` is the text around a heading that reports a failure, or a short paragraph that names one of `values`. */
function pageErrors(values) {
  const isError = (box) => /error|red/.test(toneOf(box)) || (!toneOf(box) && closest(box, "[role=alert]"));
  const error = shorten([...new Set(messageBoxes().filter(isError).map(messageText))].join(" "), LONGEST_MESSAGE);
  if (error) return { error };
  const heading = queryAll(HEADINGS).find((box) => isVisible(box) && SAYS_OUT_OF_SERVICE.test(fold(textOf(box))));
  if (heading) return { remark: shorten(textOf(isBrief(parentOf(heading)) ? parentOf(heading) : heading), LONGEST_REMARK) };
  const sought = values.map(plain).filter((value) => value.length > 1);
  const names = (text) => text.length <= LONGEST_REMARK && sought.some((value) => plain(text) !== value && plain(text).includes(value));
  const isProse = (box) => !closest(box, "form, table, nav, header, footer") && !box.querySelector(`a, ${FIELDS}`) && isVisible(box);
  return { remark: queryAll("p").filter((box) => names(tidy(box.textContent)) && isProse(box)).map((box) => textOf(box))[0] };
}

expose({ pageErrors });
