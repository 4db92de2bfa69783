// The recording's player. Times are in milliseconds.

const SPEEDS = [0.5, 0.75, 1, 1.25, 1.5, 2];

export class Player {
  #video;
  #stopAt = null;
  #frameRequest = 0;

  /** `onTime` is called whenever the time changes, and at every frame while the recording plays. */
  constructor(video, speedMenu, troubleNotice, onTime) {
    this.#video = video;
    const tick = () => {
      if (this.#stopAt !== null && this.time >= this.#stopAt) video.pause();
      onTime();
      cancelAnimationFrame(this.#frameRequest);
      if (!video.paused) this.#frameRequest = requestAnimationFrame(tick);
    };
    for (const name of ["play", "seeking", "timeupdate"]) video.addEventListener(name, tick);
    video.addEventListener("pause", () => {
      if (video.paused) this.#stopAt = null;
    });

    speedMenu.append(...SPEEDS.map((speed) => new Option(`${speed}×`, speed, speed === 1, speed === 1)));
    speedMenu.addEventListener("change", () => {
      video.playbackRate = Number(speedMenu.value);
    });
    video.addEventListener("ratechange", () => {
      speedMenu.value = video.playbackRate;
    });

    // The video may have loaded, or failed to, before this script ran.
    const showState = () => {
      troubleNotice.hidden = !video.error;
      video.classList.toggle("sound", video.readyState > 0 && video.videoWidth === 0);
    };
    for (const name of ["loadedmetadata", "error"]) video.addEventListener(name, showState);
    showState();
    troubleNotice.querySelector("input").addEventListener("change", ({ target }) => {
      if (target.files.length > 0) video.src = URL.createObjectURL(target.files[0]);
    });
  }

  get time() {
    return Math.round(1000 * this.#video.currentTime);
  }

  get isPlaying() {
    return !this.#video.paused;
  }

  seek(time) {
    this.#stopAt = null;
    this.#video.currentTime = Math.max(0, time) / 1000;
  }

  /** Plays from `start`, and pauses at `end` if that is given. */
  playSpan(start, end = null) {
    this.seek(start);
    this.#stopAt = end;
    this.#play();
  }

  toggle() {
    this.#stopAt = null;
    if (this.isPlaying) this.#video.pause();
    else this.#play();
  }

  #play() {
    // It is refused if a pause comes first, or if the recording cannot be played, which the page already says.
    this.#video.play().catch(() => null);
  }

  /** `direction` is 1 for the next faster speed, and -1 for the next slower. */
  changeSpeed(direction) {
    const speeds = direction > 0 ? SPEEDS : SPEEDS.toReversed();
    const current = this.#video.playbackRate;
    this.#video.playbackRate = speeds.find((speed) => direction * (speed - current) > 0) ?? current;
  }
}
