// The sum, mean or maximum of runs of a table's rows. A thread takes one channel of one run.
#include "channels.cuh"

enum { SUM, MEAN, MAXIMUM };  // as in _features/backend.py

struct Runs {
    const i64 *rows, *starts, *counts;
    i64 count, channels, mode;

    // `visit(offset)` gets this channel of each of the run's rows.
    template <class Visit> __forceinline__ void for_each_row(i64 item, Visit visit) const {
        i64 run = item / channels, channel = item % channels;
        for (i64 i = starts[run], stop = i + counts[run]; i < stop; ++i) visit(rows[i] * channels + channel);
    }

    // Return the offset of the first maximum, or -1. It skips NaN.
    __forceinline__ i64 find_maximum(const Stored* table, i64 item) const {
        Real best = -INFINITY;
        i64 found = -1;
        for_each_row(item, [&](i64 at) {
            if (widen(table[at]) > best) best = widen(table[at]), found = at;
        });
        return found;
    }
};

// An empty run gives 0.
KERNEL reduce_runs(const Stored* table, Runs runs, Stored* out) {
    FOR_EACH_ITEM(item, runs.count * runs.channels) {
        i64 count = runs.counts[item / runs.channels];
        Real result = 0;
        if (runs.mode != MAXIMUM) {
            runs.for_each_row(item, [&](i64 at) { result += widen(table[at]); });
        } else if (count) {
            i64 at = runs.find_maximum(table, item);
            result = at < 0 ? -INFINITY : widen(table[at]);
        }
        assign(out[item], runs.mode == MEAN && count ? result / count : result);
    }
}

KERNEL spread_runs(const Stored* table, Runs runs, const Stored* gradient, Sums sums) {
    FOR_EACH_ITEM(item, runs.count * runs.channels) {
        i64 count = runs.counts[item / runs.channels];
        if (!count) continue;
        Pack<1, Real> value = read_pack<1>(gradient + item);
        if (runs.mode == MEAN) value.channels[0] /= count;
        if (runs.mode != MAXIMUM) runs.for_each_row(item, [&](i64 at) { sums.add(at, 1, value); });
        else if (i64 at = runs.find_maximum(table, item); at >= 0) sums.add(at, 1, value);
    }
}
