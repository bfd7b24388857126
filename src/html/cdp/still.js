// Makes `this`, a document, look the same each time. It gives what undoes that as far as it can.
async function () {
  const roots = [this];
  for (const root of roots) {
    for (const node of root.querySelectorAll("*")) if (node.shadowRoot) roots.push(node.shadowRoot);
  }
  // A font starts to load only when text is laid out in it.
  this.documentElement?.getBoundingClientRect();
  const images = roots.flatMap((root) => [...root.querySelectorAll("img")]);
  const loading = images.filter((image) => !image.complete && image.loading !== "lazy");
  await Promise.allSettled([this.fonts.ready, ...loading.map((image) => image.decode())]);

  // An animation that ends is shown at its end, and an endless one as if it were not there.
  const endless = [];
  for (const animation of roots.flatMap((root) => root.getAnimations())) {
    if (animation.playState !== "running" || !animation.playbackRate) continue;
    if (!(animation.timeline instanceof DocumentTimeline)) continue;
    if (Number.isFinite(animation.effect.getComputedTiming().endTime)) {
      animation.finish();
    } else {
      endless.push(animation);
      animation.cancel();
    }
  }
  // Unlike a style, an animation leaves the markup alone and needs no leave of the page's CSP.
  const focused = roots.map((root) => root.activeElement).filter(Boolean);
  const carets = focused.map((node) => node.animate({ caretColor: "transparent" }, { fill: "forwards" }));
  return () => {
    for (const caret of carets) caret.cancel();
    for (const animation of endless) animation.play();
  };
}
