// Kernels made of NVIDIA's own libraries, for nvcc.
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda_bf16.h>
#include <cuda_fp8.h>

constexpr int threads = 128;
constexpr int items = 4;

extern "C" __global__ void sortKeys(float *keys) {
  using Sort = cub::BlockRadixSort<float, threads, items>;
  __shared__ Sort::TempStorage storage;
  float own[items];
  for (int item = 0; item < items; ++item)
    own[item] = keys[threadIdx.x * items + item];
  Sort(storage).Sort(own);
  for (int item = 0; item < items; ++item)
    keys[threadIdx.x * items + item] = own[item];
}

extern "C" __global__ void scanAndSum(long long *values, const int *terms, int *total) {
  using Scan = cub::BlockScan<long long, threads>;
  using Reduce = cub::BlockReduce<int, threads>;
  __shared__ Scan::TempStorage scanStorage;
  __shared__ Reduce::TempStorage reduceStorage;
  int index = blockIdx.x * threads + threadIdx.x;
  Scan(scanStorage).InclusiveSum(values[index], values[index]);
  int sum = Reduce(reduceStorage).Sum(terms[index]);
  if (threadIdx.x == 0)
    atomicAdd(total, sum);
}

extern "C" __global__ void libraryMath(const float *x, float *y, __nv_fp8_e4m3 *bytes, __nv_bfloat16 *squares) {
  float value = x[threadIdx.x];
  y += 6 * threadIdx.x;
  y[0] = expf(value);
  y[1] = logf(fabsf(value));
  y[2] = sinf(value);
  y[3] = erff(value);
  y[4] = powf(fabsf(value), 1.7F);
  y[5] = tanh(double(value));
  bytes[threadIdx.x] = __nv_fp8_e4m3(value);
  squares[threadIdx.x] = __float2bfloat16(value) * __float2bfloat16(value);
}
