// The current track, with undo and redo. A step holds only the captions that it changed, so undoing it leaves alone
// whatever another tab has done to other captions.

import { difference, Refusal, replaceCaptions, sameCaption } from "editor/captions.js";

export class History {
  undoSteps = [];
  redoSteps = [];
  #group = null; // {name, track, stepCount}: the state before the open group of edits

  constructor(track) {
    this.track = track;
  }

  /**
   * `edit` maps a track to a track. Edits with one `groupName` in a row, such as the keystrokes in one caption, make
   * one step: each replaces the one before, and is given the track from before the first.
   */
  apply(edit, groupName = null) {
    const continues = groupName !== null && groupName === this.#group?.name;
    const group = continues ? this.#group : { name: groupName, track: this.track, stepCount: this.undoSteps.length };
    const edited = edit(group.track);
    const step = difference(group.track, edited);
    this.#group = group;
    this.undoSteps.length = group.stepCount;
    if (step.removed.length > 0 || step.added.length > 0) {
      this.undoSteps.push(step);
      this.redoSteps = [];
    }
    this.track = edited;
  }

  closeGroup() {
    this.#group = null;
  }

  /** Takes over the changes that another tab has made. */
  adopt(track) {
    const { removed, added } = difference(this.track, track);
    if (removed.length === 0 && added.length === 0) return;
    this.closeGroup();
    this.track = replaceCaptions(this.track, removed, added);
  }

  undo() {
    this.#reverse(this.undoSteps, this.redoSteps);
  }

  redo() {
    this.#reverse(this.redoSteps, this.undoSteps);
  }

  #reverse(steps, oppositeSteps) {
    this.closeGroup();
    const step = steps.pop();
    if (!step) return;
    const current = new Map(this.track.captions.map((caption) => [caption.id, caption]));
    const expected = new Map(step.added.map((caption) => [caption.id, caption]));
    const untouched = [...step.added, ...step.removed].every(({ id }) =>
      sameCaption(current.get(id), expected.get(id)),
    );
    if (!untouched) throw new Refusal("changedInAnotherTab");
    this.track = replaceCaptions(this.track, step.added, step.removed);
    oppositeSteps.push({ removed: step.added, added: step.removed });
  }
}
