// The data that ../page.cpp writes. Times are nanoseconds from the start of the capture. What is
// packed is in base64, and data.js unpacks it.

/**
 * @typedef {object} Report
 * @property {string} process
 * @property {string} capture
 * @property {string[]} caveats
 * @property {string[]} summary
 * @property {boolean} isRange Whether the report is of a part of the capture.
 * @property {number} begin
 * @property {number} end
 * @property {?number} slowAbove
 * @property {{key: string, text: string}[]} causes
 * @property {number} frameCount
 * @property {string} frames Packed. A frame's position among them is its `index` everywhere.
 * @property {number[]} pauses
 * @property {?number} opening The frame that is selected at first.
 * @property {Form[]} forms
 * @property {string[]} accounts Packed, in blocks.
 * @property {number} accountsPerBlock
 * @property {string} budgetVerdict
 * @property {boolean} budgetsPassed
 * @property {Budget[]} budgets
 * @property {Problem[]} problems The costliest first.
 * @property {number} problemsLeftOut
 * @property {string} missingSymbols
 * @property {{index: number, run: string}[]} worst
 * @property {Card[]} cards
 * @property {[index: number, packed: string][]} timelines Without frames, the capture is number 0.
 * @property {{kind: number, tid: number, name: string}[]} lanes
 * @property {string[]} names What is packed refers to these by position.
 * @property {Track[]} tracks
 * @property {string[]} trackNotes
 * @property {[time: number, name: string][]} marks
 * @property {Table[]} tables
 *
 * @typedef {object} Form What the accounts of some frames have in common.
 * @property {number} tid
 * @property {string} threadName
 * @property {string[]} thread The titles of its rows, as is the next.
 * @property {string[]} gpu
 *
 * @typedef {object} Budget
 * @property {string} name
 * @property {string} measured
 * @property {string} status
 * @property {string} reason Empty if it is met.
 * @property {[number: number, sentences: string][]} offenders
 *
 * @typedef {object} Problem The slow frames that have one culprit.
 * @property {string} name
 * @property {number} lost
 * @property {number} worst A frame's number, and not its position.
 * @property {number} count
 * @property {string} frames Packed.
 *
 * @typedef {object} Card The verdict on one frame, and its details.
 * @property {number} index
 * @property {number} usual 0 unless it was longer than the frames nearby.
 * @property {string} headline
 * @property {string[]} reasons
 * @property {boolean} isDetailed Whether the analysis kept its scopes, calls and passes by name.
 * @property {string} packed
 *
 * @typedef {object} Track
 * @property {'per frame' | 'counter' | 'client' | 'plot'} kind
 * @property {string} name
 * @property {string} place
 * @property {string} unit
 * @property {boolean} isRate
 * @property {boolean} hasMean
 * @property {string} sign What goes before a value that is not exact.
 * @property {number} count
 * @property {string} points Packed.
 *
 * @typedef {object} Table A `report_table` of ../tables.hpp.
 * @property {string} title
 * @property {'section' | 'subsection' | 'remark'} role
 * @property {TableColumn[]} columns Without any, each row is one paragraph.
 * @property {Cell[][]} rows
 * @property {number} leftOut How many more rows there are.
 * @property {string[]} notes
 *
 * @typedef {{title: string, kind: 'text' | 'figure' | 'group'}} TableColumn
 * @typedef {'unknown' | 'estimate' | 'lower bound' | 'upper bound'} Quality
 * @typedef {string | [text: string, sortsBy: ?number, ...qualities: Quality[]]} Cell
 */

export {};
