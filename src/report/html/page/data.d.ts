// The data that html*.c put in the page. Index 0 of functions, sites, frames and files is blank.

interface PageData {
  tool: string;
  recursionApart?: boolean;
  subject: string;
  facts: {label: string, text: string, isCaveat: boolean, isMinor: boolean}[];
  metrics: {name: string, unit: string, total: number}[];
  metric: number;
  /** For each metric, the one that counts its samples, or -1. */
  countMetrics?: number[];
  /** For each metric, the one that holds its totals where the stacks cannot give them, or -1. */
  inclusiveMetrics?: number[];
  /** Name and image. */
  functions: [string, string][];
  /** For each function: 2 if it is the program's own code, 1 if that has no name, else 0. */
  ownness?: number[];
  /** Source lines of functions. */
  sites: {fn: number[], file: number[], line: number[], isInlined?: number[]};
  /** The tree of stacks: frame i is called by frame i - back[i]. */
  frames: {back: number[], site: number[]};
  /** `values` has an array for each metric. */
  samples: {frame: number[], values: number[][], untimed?: number[]};
  facets?: {[key: string]: Facet};
  images?: {name: string, path: string, buildId: string, kind: string}[];
  files?: {path: string, isNewer?: boolean, lines?: {[line: number]: string}}[];
  memory?: MemoryData;
  diff?: DiffData;
  timeline?: TimelineData;
  latency?: LatencyData;
  heap?: HeapData;
  /** For each function, 1 if --light estimated that time. */
  estimated?: {self: number[], total: number[]};
}

/** An owner is a line of the program's own code; 0 is blank. Times are in nanoseconds. */
interface HeapData {
  from: number;
  peakTime: number;
  /** Labels and sentences. */
  summary: [string, string][];
  /** Empty if nothing was still growing. */
  growth: string;
  /** For each sample. */
  ownerOf: number[];
  /** For each owner. */
  sites: number[];
  /** Of the main owners: growing, steady, freed, or empty. */
  trends: [number, string][];
  /** For each metric and sample; empty if the metric is exact. */
  variances: number[][];
  /** What is unknown is 0. */
  steps: {end: number[], highest: number[], resident: number[]};
  /** Of what a sample held, in the order of their steps. */
  changes: {step: number[], sample: number[], bytes: number[]};
}

/** Of perfcnt: the calling and the called object. */
interface Binding {
  from?: string;
  to?: string;
}

/** counts[i] calls took about lengths[i]. */
interface HistogramData extends Binding {
  fn: number;
  min: number;
  max: number;
  sum: number;
  isEstimated: boolean;
  lengths: number[];
  counts: number[];
}

interface SlowCall extends Binding {
  /** Only an outlier has it: a callee in which over half of it passed, or else itself. */
  core?: {fn: number, length: number};
  start: number;
  length: number;
  tid: number;
  thread: string;
  /** Empty if it returned. */
  ending: string;
  /** Functions: its own, then its callers. */
  stack: number[];
}

/** Pairs are old and new. What is unknown is null. */
interface LatencyChange {
  fn: number;
  values: (number | null)[];
  isEstimated: number[];
  noise: number | null;
  isReal: boolean;
  fails: boolean;
  standing: 'compared' | 'few' | 'new' | 'gone' | 'none';
}

/** Times are in nanoseconds. The last three fields are a comparison's. */
interface LatencyData {
  histograms: HistogramData[];
  duration?: number;
  /** Each function's are in a row, the longest first. */
  slowCalls?: SlowCall[];
  metric?: string;
  oldHistograms?: HistogramData[];
  changes?: LatencyChange[];
}

/** Times are in microseconds. Track 0 and object 0 mean "none". */
interface TimelineData {
  from: number;
  to: number;
  precision: number;
  periodNs: number;
  /** The amounts are the waiting that the threads caused. */
  isOfHolders: boolean;
  isOfCalls: boolean;
  isOfOneRun: boolean;
  /** False if time off a CPU was not recorded. */
  hasWaits: boolean;
  /** For each sample. A context is a thread in one state, waiting for or holding one object. */
  contextOf: number[];
  contexts: {
    track: number[], state: number[], awaited: number[], held: number[], hasOwner: number[],
    wait: string[], who: string[],
  };
  /** As profile/timeline/timeline.h and slices.h have them; each starts `later` than the last. */
  events: {
    later: number[], span: number[], amount: number[], sample: number[], isLeftOut: number[],
    hasStack: number[], sliceOffset: number[], sliceLength: number[],
  };
  /** In the order of their tree. `end` is -1 for one that outlived the run. */
  processes: {
    pid: number, parent: number, depth: number, caption: string, line: string, start: number,
    end: number, status: string,
  }[];
  tracks: {tid: number, name: string, process: number}[];
  findings: {label: string, text: string, wait: string, stall: number}[];
  /** Longest first. */
  stalls: {from: number, to: number, track: number, text: string}[];
}

/** Sample i is in group of[i]. */
interface Facet {
  /** Of threads: 1 for one that slept in one place nearly all the time. */
  idle?: number[];
  of: number[];
  names: string[];
  ids?: number[];
  /** Of epochs, in nanoseconds. A start is 0 if it is not known. */
  starts?: number[];
  durations?: number[];
}

interface MemoryCounts {
  samples: number;
  reads: number;
  writes: number;
}

interface LineUse {
  thread: number;
  offset: number;
  size: number;
  reads: boolean;
  writes: boolean;
  samples: number;
  object: string;
  place: string;
  field: string;
  site: number;
}

interface SharedLine {
  address: string;
  samples: number;
  interleavings: number;
  uses: LineUse[];
}

interface MemoryData {
  bucketSize: number;
  lineSize: number;
  outcomes: {found: string, hasAddress: boolean, isLost: boolean, samples: number}[];
  /** Of objects and fields. */
  names: string[];
  /** The samples that have an address. `objectStart` is "0x0" if it is not known. */
  accesses: {
    sample: number[], address: string[], objectStart: string[], object: number[], field: number[],
    thread: number[], site: number[],
  };
  sharedLines: SharedLine[];
}

interface DiffChange {
  fn: number;
  noise: number;
  isReal: boolean;
  fails: boolean;
}

interface DiffData {
  conclusion: string;
  /** What one sample adds to the old and to the new side's mean. */
  sampleSizes: number[];
  /** Which of the next two the table and the gate go by. */
  judged: 'self' | 'total';
  /** The changes without and with callees, largest first. */
  self: DiffChange[];
  total: DiffChange[];
}

/** A part of the page. `update` brings it in line with the state, and is called only if it shows. */
interface View {
  element: HTMLElement;
  update(): void;
  /** Undoes a zoom, for Escape. False if there was none. */
  retreat?(): boolean;
}

type Child = Node | string | false | undefined;
