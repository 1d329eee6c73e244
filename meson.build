project(
  'fastlvq',
  'c',
  'cython',
  meson_version: '>=1.4',
  default_options: ['buildtype=release', 'c_std=gnu11', 'b_ndebug=if-release'],
)

py = import('python').find_installation(pure: false)
libm = meson.get_compiler('c').find_library('m', required: false)

cython_args = ['-X', 'language_level=3,wraparound=False,cdivision=True,initializedcheck=False']
cython_args += ['-X', 'boundscheck=' + (get_option('boundscheck') ? 'True' : 'False')]
add_project_arguments(cython_args, language: 'cython')

subdir('src/fastlvq/_simd')
subdir('src/fastlvq/_kernels')

install_subdir(
  'src/fastlvq',
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
  exclude_directories: ['_simd', '_kernels'],
)
