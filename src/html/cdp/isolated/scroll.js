// Scrolling.

async function scroll(node, [{ kind, value }, style]) {
  if (kind.startsWith("intoView")) {
    const box = connected(element(node)).getBoundingClientRect();
    const shown = box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight && box.right <= innerWidth;
    if (shown && kind === "intoViewIfHidden") return false;
    element(node).scrollIntoView(style);
  } else {
    const area = isDocument(node) ? node.scrollingElement ?? node.documentElement : connected(node);
    const { scrollLeft, scrollTop } = area;
    const [x, y] = {
      to: () => [value[0] ?? scrollLeft, value[1] ?? scrollTop],
      by: () => [scrollLeft + value[0], scrollTop + value[1]],
      top: () => [scrollLeft, 0],
      bottom: () => [scrollLeft, area.scrollHeight],
    }[kind]();
    const width = area.scrollWidth - area.clientWidth;
    const left = getComputedStyle(area).direction === "rtl" ? clamp(x, -width, 0) : clamp(x, 0, width);
    const top = clamp(y, 0, area.scrollHeight - area.clientHeight);
    if (Math.abs(left - scrollLeft) < 1 && Math.abs(top - scrollTop) < 1) return false;
    area.scrollTo({ left, top, behavior: style.behavior });
  }
  await nextFrame();
  return true;
}
