kernel_modules = [
  'cpu',
  'partition',
  'peak',
  'regions',
  'search',
  'lvq_f32',
  'lvq_f64',
  'valleys',
]

foreach name : kernel_modules
  py.extension_module(
    name,
    name + '.pyx',
    dependencies: simd,
    limited_api: '3.11',
    install: true,
    subdir: 'fastlvq/_kernels',
  )
  py.install_sources(name + '.pyi', subdir: 'fastlvq/_kernels')
endforeach

py.install_sources('__init__.py', subdir: 'fastlvq/_kernels')
