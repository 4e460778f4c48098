# The tasks of MiniWoB++ (https://github.com/Farama-Foundation/miniwob-plusplus, MIT licence), each scored by
# its page's own reward. Run it with: python -m evals miniwob --model PROVIDER:NAME
name: miniwob
threshold: 90%
mode: agent_only
scope: interact
max_steps: 30
timeout: 30m
start_url: ${env.MINIWOB_URL}/miniwob/${task}.html
directive: {from: page_setup}
page_setup: |
  Math.seedrandom(values.seed);
  core.EPISODE_MAX_TIME = 30 * 60 * 1000;
  core.startEpisodeReal();
  while (!WOB_TASK_READY) await new Promise((ready) => setTimeout(ready, 50));

  // One episode counts, and its reward is nowhere that a model could read it.
  let reward = null;
  Object.defineProperty(window, "firstReward", { value: () => reward });
  for (const id of ["reward-display", "click-canvas"]) document.getElementById(id).style.display = "none";
  core.updateDisplay = () => {};
  core.startEpisode = () => {
    reward ??= WOB_RAW_REWARD_GLOBAL;
    WOB_RAW_REWARD_GLOBAL = WOB_REWARD_GLOBAL = 0;
    WOB_REWARD_REASON = core.cover_div.onclick = null;
    core.cover_div.textContent = "Task ended.";
    Object.assign(core.cover_div.style, { display: "block", cursor: "default" });
    document.getElementById("wrap").style.display = "none";
  };

  const task = core.getUtterance();
  return task.utterance ?? task;
expect:
  status: any  # These pages send no request, so a run cannot prove a change, and may end as not_proven.
  script:
    run: |
      const reward = window.firstReward?.() ?? null;
      return reward === null ? "no reward" : reward > 0 ? "a positive reward" : `a reward of ${reward}`;
    returns: a positive reward
cases:
  - name: ${task}
    each:
      task: [
        ascending-numbers, bisect-angle, book-flight, book-flight-nodelay, button-delay, buy-ticket,
        chase-circle, choose-date, choose-date-easy, choose-date-medium, choose-date-nodelay, choose-list,
        circle-center, click-button, click-button-sequence, click-checkboxes, click-checkboxes-large,
        click-checkboxes-soft, click-checkboxes-transfer, click-collapsible, click-collapsible-2,
        click-collapsible-2-nodelay, click-collapsible-nodelay, click-color, click-dialog, click-dialog-2,
        click-link, click-menu, click-menu-2, click-option, click-pie, click-pie-nodelay, click-scroll-list,
        click-shades, click-shape, click-tab, click-tab-2, click-tab-2-easy, click-tab-2-hard,
        click-tab-2-medium, click-test, click-test-2, click-test-transfer, click-widget, copy-paste,
        copy-paste-2, count-shape, count-sides, daily-calendar, drag-box, drag-circle, drag-cube,
        drag-items, drag-items-grid, drag-shapes, drag-shapes-2, drag-single-shape, drag-sort-numbers,
        draw-circle, draw-line, email-inbox, email-inbox-delete, email-inbox-forward,
        email-inbox-forward-nl, email-inbox-forward-nl-turk, email-inbox-important, email-inbox-nl-turk,
        email-inbox-noscroll, email-inbox-reply, email-inbox-star-reply, enter-date, enter-password,
        enter-text, enter-text-2, enter-text-dynamic, enter-time, find-greatest, find-midpoint, find-word,
        focus-text, focus-text-2, form-sequence, form-sequence-2, form-sequence-3, generate-number,
        grid-coordinate, guess-number, highlight-text, highlight-text-2, hot-cold, hover-shape,
        identify-shape, login-user, login-user-popup, moving-items, multi-layouts, multi-orderings,
        navigate-tree, number-checkboxes, odd-or-even, order-food, phone-book, read-table, read-table-2,
        resize-textarea, right-angle, scroll-text, scroll-text-2, search-engine, sign-agreement, simon-says,
        simple-algebra, simple-arithmetic, social-media, social-media-all, social-media-some, stock-market,
        terminal, text-editor, text-transform, tic-tac-toe, unicode-test, use-autocomplete,
        use-autocomplete-nodelay, use-colorwheel, use-colorwheel-2, use-slider, use-slider-2, use-spinner,
        visual-addition
      ]
