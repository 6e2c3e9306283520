"""The benchmarks. To add one, write a module that defines a `Benchmark`, and list it here."""

from acm_lite.data.benchmarks import (
    jhu_crowd,
    mall,
    nwpu_crowd,
    shanghaitech,
    ucf_cc_50,
    ucf_qnrf,
    ucsd,
    worldexpo,
)

BENCHMARKS = {
    benchmark.name: benchmark
    for benchmark in (
        shanghaitech.PART_A,
        shanghaitech.PART_B,
        ucf_cc_50.BENCHMARK,
        mall.BENCHMARK,
        ucsd.BENCHMARK,
        worldexpo.BENCHMARK,
        ucf_qnrf.BENCHMARK,
        jhu_crowd.BENCHMARK,
        nwpu_crowd.BENCHMARK,
    )
}
